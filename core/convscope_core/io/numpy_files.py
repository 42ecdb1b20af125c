"""Reading .npy and .npz files. Each header is judged before its data is touched."""

import math
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from convscope_core.io.choosing import choose
from convscope_core.io.loaded import Loaded
from convscope_core.util.arrays import shape_text, working_dtype
from convscope_core.util.cancellation import checkpoint
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

_OTHER_KINDS = {"O": "pickled Python objects", "c": "complex numbers", "U": "text", "S": "text", "V": "records"}


class _Stream:
    """A file with a checkpoint at each read. NumPy reads a stream in pieces, but a real file in one call."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1, /) -> bytes:
        checkpoint()
        return self._file.read(size)


def read_npy(file: IO[bytes], name: str, byte_count: int, *, as_data: bool = False) -> Loaded:
    """Read a file of `byte_count` bytes. `as_data` is for part of a data set: it may be text, and is not widened."""
    shape, dtype = npy_header(file)
    size = math.prod(shape)
    if dtype.kind not in ("biufUS" if as_data else "biuf"):
        raise InputError(f"{name} holds {_OTHER_KINDS.get(dtype.kind, 'dates or times')}, not real numbers.")
    if size == 0:
        raise InputError(f"{name} holds an empty array ({shape_text(shape)}).")
    itemsize = dtype.itemsize if as_data else max(dtype.itemsize, working_dtype(dtype).itemsize)
    check_memory(size * itemsize, f"{name} ({shape_text(shape)})")
    if file.tell() + size * dtype.itemsize > byte_count:
        raise InputError(f"{name} is truncated: it is too short for the {shape_text(shape)} values that it announces.")
    file.seek(0)
    values = npy.read_array(_Stream(file), allow_pickle=False)
    return Loaded(values.astype(dtype.newbyteorder("="), order="C", copy=False))


def read_npz(archive: ZipFile, name: str, array: str | None) -> Loaded:
    """Read the array that is named, or the only one."""
    choices = {}
    for member in archive.namelist():
        if member.endswith(".npy"):
            with archive.open(member) as file:
                shape, dtype = npy_header(file)
            choices[member.removesuffix(".npy")] = f"{shape_text(shape) or 'one'} {dtype.name}"
    key = choose(name, "array", choices, array)
    with archive.open(f"{key}.npy") as file:
        return read_npy(file, f"“{key}” in {name}", archive.getinfo(f"{key}.npy").file_size)


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return shape, dtype
