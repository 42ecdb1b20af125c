"""Reading IDX files, the format of MNIST and its relatives."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np

from convscope_core.data.readers.raw import RawDataset, Split
from convscope_core.data.readers.split_names import split_of, train_and_test
from convscope_core.io.loaded import decoding
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.cancellation import report_progress
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

IDX_NAME = re.compile(r"(?P<stem>.*?)(?P<kind>images|labels)[-._]idx\d[-._]ubyte(?:\.gz)?", re.IGNORECASE)
_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def read_idx_files(chosen: Path, siblings: list[Path]) -> RawDataset:
    """Read the set that `chosen` belongs to, since one folder may hold several."""
    named = {path: match for path in siblings if (match := IDX_NAME.fullmatch(path.name))}
    family = split_of(named[chosen]["stem"])[1]
    files: dict[str | None, dict[str, Path]] = {}
    for path, match in named.items():
        split, rest = split_of(match["stem"])
        if rest == family:
            files.setdefault(split, {}).setdefault(match["kind"].lower(), path)
    raw = RawDataset(family.strip("-_.") or chosen.resolve().parent.name)
    pairs = train_and_test(files, raw)
    for done, pair in enumerate(pairs):
        report_progress(done, len(pairs))
        if len(pair) == 1:
            [(kind, path)] = pair.items()
            raise InputError(f"{path.name} needs its file of {'labels' if kind == 'images' else 'images'} beside it.")
        images = _read_idx(pair["images"], sum(split.images.nbytes for split in raw.splits))
        # EMNIST alone stores its images column by column.
        if "emnist" in family:
            images = images.swapaxes(1, 2)
        raw.splits.append(Split(images, _read_idx(pair["labels"])))
    return raw


def _read_idx(path: Path, bytes_held: int = 0) -> Array:
    with decoding(path.name), path.open("rb") as stored:
        # Browsers unpack downloads and keep the name, so the content decides.
        file = gzip.GzipFile(fileobj=stored) if stored.peek(2)[:2] == b"\x1f\x8b" else stored
        zeros, code, rank = struct.unpack(">HBB", file.read(4))
        if zeros or code not in _TYPES or not rank:
            raise InputError(f"{path.name} is not an IDX file.")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        dtype = np.dtype(_TYPES[code])
        size = math.prod(shape) * dtype.itemsize
        check_memory(bytes_held + size, f"{path.name} ({shape_text(shape)})")
        if len(data := file.read(size)) < size:
            raise InputError(f"{path.name} is truncated: it is too short for its {shape_text(shape)} values.")
        return np.frombuffer(data, dtype).reshape(shape).copy()
