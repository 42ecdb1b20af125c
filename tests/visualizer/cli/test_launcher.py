import configparser
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from convscope.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the launcher goes on the real desktop")


@pytest.fixture
def entry(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "/opt/мой $курс 100%/python")
    assert main(["launcher"]) == 0
    return tmp_path / "applications" / "convscope.desktop"


def test_the_entry_quotes_this_python_and_names_an_icon_that_exists(entry):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(entry, "utf-8")
    assert parser["Desktop Entry"]["Exec"] == r'"/opt/мой \\$курс 100%%/python" -P -m convscope %f'
    assert Path(parser["Desktop Entry"]["Icon"]).is_file()


@pytest.mark.skipif(not shutil.which("desktop-file-validate"), reason="Needs desktop-file-utils")
def test_the_entry_is_valid(entry):
    assert subprocess.call(["desktop-file-validate", entry]) == 0


def test_it_can_be_removed_twice(entry):
    assert main(["launcher", "--remove"]) == main(["launcher", "--remove"]) == 0
    assert not entry.exists()


def test_a_folder_that_cannot_be_made_is_named(entry, monkeypatch, capsys):
    monkeypatch.setenv("XDG_DATA_HOME", str(entry))
    assert main(["launcher"]) == 2
    assert "not a directory" in capsys.readouterr().err
