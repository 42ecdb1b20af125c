"""Opening a data set of any kind."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import numpy as np
from msgspec.structs import replace

from convscope_core.data.datasets import Dataset, Origin
from convscope_core.data.fitting import MOST_UNLABELLED
from convscope_core.data.readers.archives import read_archive
from convscope_core.data.readers.file_tree import contents, is_image
from convscope_core.data.readers.folders import read_folder
from convscope_core.data.readers.idx import IDX_NAME, read_idx_files
from convscope_core.data.readers.labels import first_few, label_names, sorted_classes, spelled_alike, titled
from convscope_core.data.readers.listings import ANSWERS
from convscope_core.data.readers.pixels import as_images
from convscope_core.data.readers.raw import RawDataset
from convscope_core.data.readers.rows import ROW_SUFFIXES, has_image_rows, read_image_rows
from convscope_core.data.readers.split_names import split_of
from convscope_core.data.readers.splitting import held_out, mixed_order
from convscope_core.io.loaded import decoding, legible, within
from convscope_core.util.arrays import Shape, shape_text
from convscope_core.util.cancellation import report_progress
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory
from convscope_core.util.threads import abandonable

DATA_SUFFIXES = (".npz", *ROW_SUFFIXES, "-ubyte", "-ubyte.gz")
"""How the names of data files end: put * before each for a file dialog."""
_SKIPS_SHOWN = 3


@dataclass(frozen=True)
class LoadedData:
    """A data set that has been read, and what its user should be told about the reading."""

    dataset: Dataset
    skipped: tuple[str, ...]
    """One sentence for each thing left out, with its name and the reason."""
    notes: tuple[str, ...]
    """A clause for each decision made on the way."""

    @property
    def summary(self) -> str:
        data = self.dataset
        channels, height, width = data.image_shape
        counts = (
            f"{data.title}: {len(data.train_labels):,} training and {len(data.test_labels):,} test images in "
            f"{len(data.classes)} classes, {height} × {width} {'gray' if channels == 1 else 'colour'}"
        )
        text = "; ".join((counts, *self.notes)) + "."
        if not self.skipped:
            return text
        reasons = [reason.removesuffix(".") for reason in self.skipped[:_SKIPS_SHOWN]]
        if len(self.skipped) > _SKIPS_SHOWN:
            reasons.append(f"and {len(self.skipped) - _SKIPS_SHOWN:,} more")
        return f"{text} Skipped {len(self.skipped):,}: {'; '.join(reasons)}."


def read_dataset(path: str | os.PathLike[str], *, labels: str | None = None, seed: int = 0) -> LoadedData:
    """Read a folder of images, an .npz, IDX files or a CSV.

    `labels` answers a ChoiceNeeded, which says where the classes could be.
    """
    origin = Origin(quote(os.fsencode(Path(path).absolute())), seed, labels)
    return _load(origin, None)


def read_for_model(data: Dataset, shape: Shape, classes: int) -> Dataset:
    """Return a data set that also has its images at a model's size, each resized once from its original."""
    assert data.origin
    count = len(data.train_labels) + len(data.test_labels)
    byte_count = count * (math.prod(shape) + math.prod(data.image_shape))
    check_memory(byte_count, f"The {count:,} images of {data.title}, at this model's {shape_text(shape[1:])},")
    with within(f"The model needs the original images of {data.title}"):
        sized = _load(data.origin, shape).dataset
        if sized.classes != data.classes:
            raise InputError("Their classes have changed. Open them again.")
    if len(sized.classes) != classes:
        images = sized.test_images[:MOST_UNLABELLED].copy()
        labels = sized.test_labels[:MOST_UNLABELLED]
        sized = Dataset(sized.title, sized.classes, images, labels, images, labels, labelled=False)
    return replace(data, for_model=sized)


def _load(origin: Origin, shape: Shape | None) -> LoadedData:
    path = Path(os.fsdecode(unquote_to_bytes(origin.path)))
    raw = abandonable(lambda: _read(path, origin.labels, shape))
    with decoding(raw.title), within(path.name or raw.title):
        dataset = abandonable(lambda: _assemble(raw, shape, origin.seed))
    if raw.is_resized and not shape:
        dataset = replace(dataset, origin=origin)
    report_progress(1, 1)
    return LoadedData(dataset, tuple(raw.skipped), tuple(raw.notes))


def _read(path: Path, labels: str | None, shape: Shape | None) -> RawDataset:
    """Hand a path to the reader for its kind."""
    with decoding(str(path)):
        path.stat()
    if path.is_dir():
        folders = contents(path)[0]
        # torchvision keeps its files in MNIST/raw.
        if chosen := _data_file(path) or (len(folders) == 1 and _data_file(folders[0])):
            return _read(chosen, labels, shape)
        return read_folder(path, labels, shape)
    if path.is_file():
        if path.suffix.lower() == ".npz":
            return read_archive(path)
        if IDX_NAME.fullmatch(path.name):
            return read_idx_files(path, [path, *contents(path.parent)[1]])
        if path.suffix.lower() in ROW_SUFFIXES:
            return read_image_rows(path, contents(path.parent)[1], labels)
    raise InputError(
        f"{path.name} is not a data set. Choose a folder with a subfolder of images for each class, an .npz, "
        "an MNIST IDX file or a CSV. Unpack an archive first."
    )


def _data_file(folder: Path) -> Path | None:
    """Find the file that a folder stands for. Beside folders of images, a table is only a listing."""
    folders, files = contents(folder)
    candidates = [path for path in files if IDX_NAME.fullmatch(path.name)]
    if not candidates and not any(is_image(path) for inner in folders for path in inner.rglob("*")):
        tables = [path for path in files if path.suffix.lower() in (".csv", ".tsv") and not ANSWERS.search(path.stem)]
        if any(map(is_image, files)):
            tables = list(filter(has_image_rows, tables))
        candidates = [path for path in files if path.suffix.lower() == ".npz"] + tables
    if len(set(map(_family, candidates))) > 1:
        raise InputError(f"{folder} holds several data sets. Choose a file of the one to train on.")
    return candidates[0] if candidates else None


def _family(path: Path) -> str:
    """Return the part of a file's name that all the files of one data set share."""
    idx = IDX_NAME.fullmatch(path.name)
    _, family = split_of(idx["stem"] if idx else path.name)
    return family


def _assemble(raw: RawDataset, shape: Shape | None, seed: int) -> Dataset:
    """Convert the images, number the classes, and hold out test images if there are none."""
    images = as_images(raw, shape)
    names = spelled_alike([label_names(split.labels, len(split.images)) for split in raw.splits])
    classes = sorted_classes(names[0])
    if len(classes) < 2:
        raise InputError(f"Every training image is of the class “{classes[0]}”. Training needs at least two classes.")
    numbers = {name: number for number, name in enumerate(classes)}
    labels = [np.array([numbers.get(name, -1) for name in split.tolist()], np.int64) for split in names]
    if lone := [classes[number] for number in np.flatnonzero(np.bincount(labels[0]) == 1)]:
        raw.notes.append(f"only one image of {first_few(lone)}")  # Often a mistyped label.
    if len(images) == 1:
        test = held_out(images[0], labels[0], np.random.default_rng(seed))
        images, labels = ([whole[~test], whole[test]] for whole in (images[0], labels[0]))
        raw.notes.append("a fifth of each class was held out for testing")
    else:
        if (unknown := labels[1] < 0).all():
            raise InputError(f"No test label is a training label: “{names[1][0]}” is not among {first_few(classes)}.")
        raw.skipped += [f"The test class “{name}” has no training images." for name in np.unique(names[1][unknown])]
    if untested := [classes[number] for number in np.setdiff1d(labels[0], labels[1])]:
        raw.notes.append(f"no test images of {first_few(untested)}")
    order = mixed_order(labels[1])
    order = order[labels[1][order] >= 0]
    return Dataset(
        title=legible(raw.title),
        classes=tuple(map(legible, titled(classes, raw.names))),
        train_images=images[0],
        train_labels=labels[0],
        test_images=images[1][order],
        test_labels=labels[1][order],
    )
