"""Opening an image or matrix file of any kind. Each decoder is imported only when a file needs it."""

import os
import re
import stat
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np

from convscope_core.io.layout import as_input
from convscope_core.io.loaded import Loaded, decoding, within
from convscope_core.io.matrices.parsing import check_text_size, parse_matrix
from convscope_core.io.matrices.readings import check_reading
from convscope_core.io.numpy_files import read_npy, read_npz
from convscope_core.io.text import open_text
from convscope_core.util.arrays import Array, converted
from convscope_core.util.errors import InputError
from convscope_core.util.threads import abandonable

__all__ = ["IMAGE_SUFFIXES", "MATRIX_SUFFIXES", "Loaded", "load", "read", "read_array"]

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".mpo", ".tif", ".tiff", ".webp", ".gif", ".bmp"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".avif", ".heic", ".heif"),
)
MATRIX_SUFFIXES = (".npy", ".npz", ".xlsx", ".csv", ".tsv", ".txt", ".dat", ".tex")
QUICK_BYTES = 10_000
"""The size below which a file is read before anyone could ask to stop."""

_IMAGE_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|RIFF....WEBP|GIF8[79]a|BM....\0\0|P[1-7f]\s+[#\d]|....ftyp", re.DOTALL
)
_SAVE_INSTEAD = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), ".xlsx or .csv"),
    **dict.fromkeys((".mat", ".pt", ".pth", ".pkl", ".h5"), ".npy or .csv"),
    **dict.fromkeys((".svg", ".pdf", ".eps", ".psd", ".dng", ".jxl"), ".png"),
}


def load(
    path: str | os.PathLike[str], *, layout: str | None = None, array: str | None = None, table: str | None = None
) -> Array:
    """Return an image or matrix file as (H, W) or (C, H, W). Images come as float32 on a 0..255 scale.

    `layout` is "chw" or "hwc", for a 3-D array whose shape leaves that in doubt. `array` names an array of an .npz,
    a sheet of an .xlsx, or by its number a page of a stack or a frame of an animation.
    `table` is "plain", "header", "index", "both" or "decimal-comma", for a table whose numbers may be labels.
    """
    loaded = read(path, layout=layout, array=array, table=table)
    return converted(loaded.values, np.float32) if loaded.is_image else loaded.values


def read(
    path: str | os.PathLike[str],
    *,
    layout: str | None = None,
    array: str | None = None,
    table: str | None = None,
    channels: Collection[int] = (),
) -> Loaded:
    """Like `load`, but 8-bit images stay uint8, a quarter of the size. A kernel's `channels` may settle the layout."""
    return as_input(read_array(path, array=array, table=table), Path(path).name, layout, channels)


def read_array(path: str | os.PathLike[str], *, array: str | None = None, table: str | None = None) -> Loaded:
    """Return a file's array with the axes that it was saved with, however many."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"Expected the path of a file, not {path!r:.40}.")
    check_reading(table)
    path = Path(path)
    with decoding(str(path)):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is {'a folder, not a' if path.is_dir() else 'not an ordinary'} file.")
        if status.st_size == 0:
            raise InputError(f"{path.name} is empty.")
    with decoding(path.name), path.open("rb") as file:
        decode = partial(_read_by_content, file, path, status.st_size, array, table)
        return decode() if status.st_size < QUICK_BYTES else abandonable(decode)


def _read_by_content(file: BinaryIO, path: Path, byte_count: int, array: str | None, table: str | None) -> Loaded:
    """Choose a reader. The first bytes count for more than the suffix, since downloads are often misnamed."""
    name = path.name
    suffix = path.suffix.lower()
    if suffix in _SAVE_INSTEAD:
        raise InputError(f"{name}: {suffix} files cannot be read. Save it as {_SAVE_INSTEAD[suffix]}.")
    head = file.read(16)
    file.seek(0)
    if head.startswith(b"\x93NUMPY"):
        return read_npy(file, name, byte_count)
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return _read_archive(file, name, array, table)
    if _IMAGE_SIGNATURE.match(head) or suffix in IMAGE_SUFFIXES:
        from convscope_core.io.images import read_image

        return read_image(file, name, page=array)
    if suffix in (".npy", ".npz", ".xlsx"):
        raise InputError(f"{name} is damaged, encrypted, or not really an {suffix} file.")
    text = read_text(path)
    with within(name):
        return parse_matrix(text, from_spreadsheet=suffix == ".csv", table=table)


def _read_archive(file: BinaryIO, name: str, array: str | None, table: str | None) -> Loaded:
    """Read a ZIP file, which is an .npz or a workbook."""
    with ZipFile(file) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            return read_npz(archive, name, array)
        if not any(member.startswith("xl/") for member in archive.namelist()):
            raise InputError(f"{name} is a document, not a workbook. Copy the table out of it and paste it.")
        with within(f"{name}, unpacked"):
            check_text_size(sum(member.file_size for member in archive.infolist()))
    from convscope_core.io.workbooks import read_workbook

    return read_workbook(file, name, array, table)


def read_text(path: Path) -> str:
    with decoding(path.name), within(path.name):
        check_text_size(path.stat().st_size)
        with open_text(path) as file:
            return file.read()
