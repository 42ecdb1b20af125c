"""Labelled images to train and test on."""

import functools
from dataclasses import dataclass

import numpy as np

from convscope_assets import DATASETS
from convscope_core.arrays import Array, Shape
from convscope_core.errors import InputError

_FASHION_CLASSES = (
    "T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip
BUNDLED = {"mnist": "MNIST digits", "fashion": "Fashion-MNIST"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images are uint8 (count, C, H, W), and a network sees them scaled to 0..1. Labels index `classes`."""

    title: str
    classes: tuple[str, ...]
    train_images: Array
    train_labels: Array
    test_images: Array
    test_labels: Array

    @property
    def image_shape(self) -> Shape:
        _, channels, height, width = self.train_images.shape
        return channels, height, width


@functools.cache
def bundled(name: str) -> Dataset:
    if name not in BUNDLED:
        raise InputError(f"There is no data set named {name!r}. Choose from {', '.join(BUNDLED)}.")
    with np.load(DATASETS / f"{name}.npz") as file:
        return Dataset(
            BUNDLED[name],
            _FASHION_CLASSES if name == "fashion" else tuple("0123456789"),
            np.ascontiguousarray(file["x_train"][:, None]),
            file["y_train"].astype(np.int64),
            np.ascontiguousarray(file["x_test"][:, None]),
            file["y_test"].astype(np.int64),
        )
