"""The .convscope file: a zip archive of one JSON description and the .npy arrays that it names."""

import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from convscope_core.arrays import Array
from convscope_core.errors import InputError
from convscope_core.files.atomic import atomic_write
from convscope_core.files.loaded import decoding, within
from convscope_core.files.numpy_files import read_npy
from convscope_core.limits import MAX_TEXT_BYTES, check_memory
from convscope_core.project import Project

SUFFIX = ".convscope"
VERSION = 1
_DESCRIPTION = "convscope.json"


class _Envelope(msgspec.Struct):
    version: int
    project: msgspec.Raw = msgspec.Raw(b"null")


def save_project(path: Path, project: Project) -> None:
    arrays: dict[int, tuple[str, Array]] = {}

    def name_of(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return arrays.setdefault(id(value), (f"arrays/{len(arrays)}.npy", value))[0] if value.size else None

    description = msgspec.json.encode({"version": VERSION, "project": project}, enc_hook=name_of)
    check_memory(sum(array.nbytes for _, array in arrays.values()), "This document")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_DESCRIPTION, msgspec.json.format(description, indent=1))
        for name, array in arrays.values():
            with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, array, allow_pickle=False)


def open_project(path: Path) -> Project:
    with decoding(path.name), zipfile.ZipFile(path) as archive:
        if _DESCRIPTION not in archive.namelist():
            raise InputError(f"{path.name} is not a Convscope document.")
        check_memory(sum(member.file_size for member in archive.infolist()), path.name)
        if archive.getinfo(_DESCRIPTION).file_size > MAX_TEXT_BYTES:
            raise InputError(f"{path.name} has a description of over {MAX_TEXT_BYTES // 10**6} MB.")
        envelope = msgspec.json.decode(archive.read(_DESCRIPTION), type=_Envelope)
        if envelope.version > VERSION:
            raise InputError(
                f"{path.name} was saved by a newer Convscope (format {envelope.version}; this one reads up to "
                f"{VERSION}). Update Convscope to open it."
            )
        arrays: dict[str | None, Array] = {None: np.zeros((0, 2))}

        def array_named(_kind: type, name: Any) -> Array:
            if name not in arrays:
                with archive.open(name) as member:
                    arrays[name] = read_npy(member, name, archive.getinfo(name).file_size).values
            return arrays[name]

        with within(f"{path.name} is damaged"):
            try:
                return msgspec.json.decode(envelope.project, type=Project, dec_hook=array_named)
            except msgspec.ValidationError as error:
                raise InputError(str(error)) from error
