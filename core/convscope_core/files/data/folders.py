"""Reading a folder that has one subfolder of images for each class."""

import math
import os
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from convscope_core.arrays import Array, Shape
from convscope_core.errors import InputError
from convscope_core.files.data.fitting import MAX_SIDE, as_bytes, as_planes, fit_picture
from convscope_core.files.data.found import Found, Progress, Split, split_of, train_and_test
from convscope_core.files.images import read_image
from convscope_core.files.loaded import decoding
from convscope_core.files.loading import IMAGE_SUFFIXES
from convscope_core.limits import check_memory
from convscope_core.workers import DEFAULT_THREADS

_CLUTTER = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir")
_BATCH = 32


def contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the subfolders and the files that a person sees, sorted so that every system gives the same run."""
    with decoding(str(folder)), os.scandir(folder) as entries:
        seen = [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in _CLUTTER]
        seen.sort(key=lambda entry: entry.name)
        return [Path(entry) for entry in seen if entry.is_dir()], [Path(entry) for entry in seen if entry.is_file()]


def read_folder(root: Path, progress: Progress) -> Found:
    found = Found(root.resolve().name)
    listed = _list_splits(root, found, progress)
    if not listed:
        raise InputError(f"{root} has no subfolders with images. Put the images of each class in a folder of its own.")
    pictures = _decode([path for split in listed for path in split], root, found, progress)
    if not pictures.keys() & listed[0].keys():
        raise InputError(f"None of the training images in {root} can be read. {found.skipped[-1]}")
    shape = _common_shape([picture.shape for picture in pictures.values()])
    check_memory(len(pictures) * math.prod(shape), found.title)
    spellings: dict[str, str] = {}
    for split in listed:
        if paths := [path for path in split if path in pictures]:
            images = np.empty((len(paths), *shape), np.uint8)
            for index, path in enumerate(paths):
                images[index] = fit_picture(pictures.pop(path), shape)
            labels = [spellings.setdefault(split[path].casefold(), split[path]) for path in paths]
            found.splits.append(Split(images, np.array(labels)))
    return found


def _list_splits(root: Path, found: Found, progress: Progress) -> list[dict[Path, str]]:
    """Return the class of each image file, for training and then for testing."""
    visited: set[Path] = set()

    def images_in(folder: Path) -> list[Path]:
        progress(0, 1)
        if folder.resolve() in visited:  # A link may lead in a circle.
            return []
        visited.add(folder.resolve())
        folders, files = contents(folder)
        images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
        found.skipped += [f"{path.relative_to(root)} is not an image." for path in sorted(set(files) - set(images))]
        return images + [path for inner in folders for path in images_in(inner)]

    def classes_in(folder: Path, known: set[str]) -> dict[Path, str]:
        folders, files = contents(_unwrapped(folder, known))
        found.skipped += [f"{path.relative_to(root)} is in no class folder." for path in files]
        return {path: inner.name for inner in folders for path in images_in(inner)}

    top = _unwrapped(root, set())
    folders = contents(top)[0]
    splits: dict[str | None, Path] = {}
    for folder in sorted(folders, key=lambda folder: len(folder.name)):
        if split := split_of(folder.name)[0]:
            splits.setdefault(split, folder)
    # A class may itself be called "train", but then it holds no class folders.
    if "train" not in splits or not contents(splits["train"])[0]:
        return [images] if (images := classes_in(top, set())) else []
    found.skipped += [f"{path.relative_to(root)} is not a split." for path in folders if path not in splits.values()]
    listed: dict[str | None, dict[Path, str]] = {"train": classes_in(splits.pop("train"), set())}
    known = {name.casefold() for name in listed["train"].values()}
    for split, folder in splits.items():
        images = classes_in(folder, known)
        if known.intersection(map(str.casefold, images.values())):
            listed[split] = images
        else:
            found.notes.append(f"{folder.name} has no folders of the training classes, and is not used")
    return train_and_test(listed, found) if known else []


def _unwrapped(folder: Path, classes: set[str]) -> Path:
    """Step into the lone folders that unpacking an archive leaves, but not into a lone class."""
    while len(inner := contents(folder)[0]) == 1 and inner[0].name.casefold() not in classes and contents(inner[0])[0]:
        folder = inner[0]
    return folder


def _decode(paths: list[Path], root: Path, found: Found, progress: Progress) -> dict[Path, Array]:
    def decode(path: Path) -> Array | str:
        try:
            loaded = read_image(path, str(path.relative_to(root)), enough=2 * MAX_SIDE)
        except InputError as error:
            return str(error)
        planes = as_planes(loaded.values)
        if not loaded.is_image and planes.max() <= 1:
            planes = planes * 255
        if max(planes.shape[1:]) > MAX_SIDE:
            side = min(*planes.shape[1:], MAX_SIDE)
            planes = fit_picture(planes, (len(planes), side, side))
        # Gray pictures are often saved as colour.
        return as_bytes(planes[:1] if (planes == planes[0]).all() else planes)

    pictures: dict[Path, Array] = {}
    held = 0
    # The reader's own warning filters are not safe between threads; this one restores them afterwards.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(DEFAULT_THREADS) as pool:
        for start in range(0, len(paths), _BATCH):
            batch = paths[start : start + _BATCH]
            for path, result in zip(batch, pool.map(decode, batch), strict=True):
                if isinstance(result, str):
                    found.skipped.append(result)
                else:
                    pictures[path] = result
                    held += result.nbytes
            check_memory(held * len(paths) // (start + len(batch)), f"{found.title} ({len(paths):,} images)")
            progress(start + len(batch), len(paths))
    return pictures


def _common_shape(shapes: list[tuple[int, ...]]) -> Shape:
    (height, width), count = Counter(shape[1:] for shape in shapes).most_common(1)[0]
    if 2 * count <= len(shapes):
        height = width = int(np.median([min(shape[1:]) for shape in shapes]))
    return max(shape[0] for shape in shapes), height, width
