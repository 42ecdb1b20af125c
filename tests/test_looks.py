"""`make looks`, on a small repository whose one module paints a square."""

from pathlib import Path

import pytest
from PIL import Image

import looks

PROJECT = """
tool.hatch.build.targets.wheel.packages = ["source/painter"]
tool.pytest.ini_options.pythonpath = ["tests"]
"""
SCENES = """
import sys
from PIL import Image
from painter.{module} import COLOURS

for name, colour in COLOURS.items():
    picture = Image.new("RGB", (8, 8), "white")
    picture.putpixel((3, 5), colour)
    picture.save(f"{{sys.argv[1]}}/{{name}}.png")
"""
COLOURS = {"first": (0, 0, 0), "second": (9, 9, 9)}


def write_tree(colours, module="old", scenes="tests/scenes.py"):
    for old in [*Path("source").rglob("*.py*"), *Path("tests").rglob("*.py")]:
        old.unlink()
    for name, text in {
        "pyproject.toml": PROJECT,
        f"source/painter/{module}.py": f"COLOURS = {colours}",
        scenes: SCENES.format(module=module),
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture
def changes(tmp_path, monkeypatch):
    """Commit the tree, and return the folder that the sheets will be in."""
    monkeypatch.chdir(tmp_path)
    write_tree(COLOURS)
    looks.git(".", "init", "-q")
    looks.git(".", "add", ".")
    looks.git(".", "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-qm", "Paint", "--no-gpg-sign")
    return tmp_path / "build" / "looks" / "changes"


def test_moving_modules_and_the_scene_list_changes_nothing(changes, capsys):
    write_tree(COLOURS, "renamed", "tests/helpers/scenes.py")
    assert looks.main([]) == 0
    assert "0 of 2 pictures differ" in capsys.readouterr().out
    assert list(changes.iterdir()) == []


def test_one_level_in_one_pixel_is_laid_side_by_side(changes):
    write_tree(COLOURS | {"second": (9, 9, 10)})
    assert looks.main([]) == 1
    assert [path.name for path in changes.iterdir()] == ["second.png"]
    sheet = Image.open(changes / "second.png")
    pixels = [sheet.getpixel((panel * (8 + looks.GAP) + 3, looks.HEADING + 5)) for panel in range(3)]
    assert pixels == [(9, 9, 9), (9, 9, 10), looks.MARK]


def test_a_scene_that_comes_or_goes_is_a_difference(changes, capsys):
    write_tree({"first": (0, 0, 0), "third": (9, 9, 9)})
    assert looks.main([]) == 1
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["gone", "new", "2"]


def test_a_tree_that_cannot_be_drawn_is_no_success(changes):
    Path("source/painter/old.py").unlink()
    assert looks.main([]) == "Could not draw the working tree."
