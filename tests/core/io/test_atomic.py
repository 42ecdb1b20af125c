"""Kills, full disks and odd names: nothing saved is lost, and each message names the cause."""

import os
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from convscope import InputError
from convscope_core.document.document import Source
from convscope_core.document.edits import first_document
from convscope_core.document.project import Project
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.io.atomic import atomic_write, check_writable
from convscope_core.io.writing import save_array

DIES_WHILE_WRITING = """
import os, sys
from convscope_core.io.atomic import atomic_write
with atomic_write(sys.argv[1]) as file:
    file.write(b"half")
    file.flush()
    os._exit(9)
"""


def write(path, content):
    with atomic_write(path) as file:
        file.write(content)


def test_a_kill_spares_the_old_file_and_its_draft_is_cleared_once_abandoned(tmp_path):
    write(path := tmp_path / "лекция 1.convscope", b"old")
    assert subprocess.call([sys.executable, "-c", DIES_WHILE_WRITING, path]) == 9
    assert path.read_bytes() == b"old"
    (draft,) = set(tmp_path.iterdir()) - {path}
    write(path, b"new")
    assert draft.exists()
    os.utime(draft, (0, 0))
    write(path, b"newer")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("side", [8, 200])
@pytest.mark.parametrize("name", ["out.npy", "out.csv", "out.png", "out.convscope"])
def test_running_out_of_room_is_named_and_spares_the_old_file(tmp_path, name, side):
    resource = pytest.importorskip("resource")
    write(path := tmp_path / name, b"old")
    values = np.random.default_rng(0).random((side, side))

    def save():
        if path.suffix == ".convscope":
            save_project(path, Project(replace(first_document(), source=Source.of("x", values, is_image=False))))
        else:
            save_array(path, values, to_pixels=lambda each: np.uint8(255 * each))

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (130, usual[1]))
    try:
        with pytest.raises(InputError, match=f"{name}: file too large"):
            save()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_a_name_that_is_too_long_is_refused(tmp_path):
    path = tmp_path / ("a" * 300) / "out.png"
    with pytest.raises(InputError, match="Cannot write"):
        check_writable(path)
    with pytest.raises(InputError, match="Cannot write"):
        write(path, b"")


def test_an_input_whose_file_name_is_not_unicode_can_be_saved(tmp_path):
    source = Source.of("caf\udce9.png", np.ones((3, 3)), is_image=False)
    save_project(path := tmp_path / "talk.convscope", Project(replace(first_document(), source=source)))
    assert open_project(path).document.source.name == "caf?.png"
