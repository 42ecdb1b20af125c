"""Labelled images to train and test on."""

import functools

import numpy as np

from convscope_assets import DATASETS
from convscope_core.arrays import Array, Shape
from convscope_core.errors import InputError
from convscope_core.parts import Part
from convscope_core.training import shapes

_FASHION_CLASSES = (
    "T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip
BUNDLED = {"mnist": "MNIST digits", "fashion": "Fashion-MNIST", "shapes": "Shapes (synthetic)"}


class Dataset(Part, frozen=True):
    """Images are uint8 (count, C, H, W). Labels are int64, and index `classes`."""

    title: str
    classes: tuple[str, ...]
    train_images: Array
    train_labels: Array
    test_images: Array
    test_labels: Array
    labelled: bool = True
    """If not, the images are only for looking at, and the labels mean nothing."""

    def __post_init__(self) -> None:
        # The loops check no bounds, and a data set may come out of a damaged document.
        for images, labels in ((self.train_images, self.train_labels), (self.test_images, self.test_labels)):
            if images.ndim != 4 or not images.size or images.dtype != np.uint8 or not images.flags.c_contiguous:
                raise InputError(f"{self.title} needs training and test images, as count × channels × rows × columns.")
            if images.shape[1:] != self.train_images.shape[1:]:
                raise InputError(f"The training and test images of {self.title} differ in size.")
            if labels.shape != images.shape[:1] or labels.dtype != np.int64:
                raise InputError(f"{self.title} needs one label for each image.")
            if not 0 <= labels.min() <= labels.max() < len(self.classes):
                raise InputError(f"{self.title} has labels outside its {len(self.classes)} classes.")

    @property
    def image_shape(self) -> Shape:
        _, channels, height, width = self.train_images.shape
        return channels, height, width


@functools.cache
def bundled(name: str) -> Dataset:
    if name not in BUNDLED:
        raise InputError(f"There is no data set named {name!r}. Choose from {', '.join(BUNDLED)}.")
    if name == "shapes":
        return Dataset(BUNDLED[name], shapes.CLASSES, *shapes.generate(6000, seed=0), *shapes.generate(1200, seed=1))
    with np.load(DATASETS / f"{name}.npz") as file:
        return Dataset(
            BUNDLED[name],
            _FASHION_CLASSES if name == "fashion" else tuple("0123456789"),
            np.ascontiguousarray(file["x_train"][:, None]),
            file["y_train"].astype(np.int64),
            np.ascontiguousarray(file["x_test"][:, None]),
            file["y_test"].astype(np.int64),
        )
