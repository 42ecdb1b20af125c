"""Reading a Keras-style .npz."""

import math
import re
from pathlib import Path
from zipfile import ZipFile

from convscope_core.data.readers.raw import RawDataset, Split
from convscope_core.data.readers.split_names import split_of, train_and_test
from convscope_core.io.loaded import decoding
from convscope_core.io.numpy_files import npy_header, read_npy
from convscope_core.util.arrays import Array
from convscope_core.util.cancellation import report_progress
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

_IMAGES = re.compile(r"x|images?|imgs?|data|inputs?|features|arr0|(?:set)?x(?:orig)?")
_LABELS = re.compile(r"y|labels?|lbls?|targets?|arr1|(?:set)?y(?:orig)?")
_NAMES = ("classes", "class_names", "label_names", "target_names")


def read_archive(path: Path) -> RawDataset:
    raw = RawDataset(path.stem)
    with decoding(path.name):
        archive = ZipFile(path)

    def read(key: str) -> Array:
        with decoding(path.name), archive.open(f"{key}.npy") as file:
            size = archive.getinfo(f"{key}.npy").file_size
            return read_npy(file, f"“{key}” in {path.name}", size, as_data=True).values

    def byte_count(key: str) -> int:
        with decoding(path.name), archive.open(f"{key}.npy") as file:
            shape, dtype = npy_header(file)
        return math.prod(shape) * dtype.itemsize

    with archive:
        keys = [member.removesuffix(".npy") for member in archive.namelist() if member.endswith(".npy")]
        images = _by_split(keys, _IMAGES)
        labels = _by_split(keys, _LABELS)
        pairs = {split: (images[split], labels[split]) for split in images if split in labels}
        if not pairs or ("train" in images and "train" not in labels):
            raise InputError(
                f"{path.name} holds {', '.join(keys[:8]) or 'no arrays'}. "
                "A data set needs x_train and y_train, and may have x_test and y_test."
            )
        raw.skipped += [f"“{key}” has no labels." for split, key in images.items() if split not in labels]
        chosen = train_and_test(pairs, raw)
        check_memory(sum(byte_count(key) for pair in chosen for key in pair), path.name)
        for done, pair in enumerate(chosen):
            report_progress(done, len(chosen))
            raw.splits.append(Split(*map(read, pair)))
        for key in set(keys).intersection(_NAMES):
            try:
                raw.names = read(key).ravel()
            except InputError as error:
                raw.skipped.append(str(error))
    return raw


def _by_split(keys: list[str], kind: re.Pattern[str]) -> dict[str | None, str]:
    """Return each split's key, of those that name this kind of array."""
    named = {key: split_of(key) for key in keys}
    return {split: key for key, (split, rest) in named.items() if kind.fullmatch(re.sub(r"[\W_]", "", rest))}
