"""Reading a folder of image files."""

import math
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from convscope_core.arrays import Array, Shape
from convscope_core.errors import InputError
from convscope_core.files.data.classes import list_splits
from convscope_core.files.data.fitting import MAX_SIDE, as_bytes, as_planes, fit_picture
from convscope_core.files.data.found import Found, Progress, Split
from convscope_core.files.images import read_image
from convscope_core.limits import check_memory
from convscope_core.workers import DEFAULT_THREADS

_BATCH = 32


def read_folder(root: Path, labels: str | None, progress: Progress) -> Found:
    found = Found(root.resolve().name)
    listed = list_splits(root, labels, found, progress)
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
            names = [spellings.setdefault(split[path].casefold(), split[path]) for path in paths]
            found.splits.append(Split(images, np.array(names)))
    return found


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
