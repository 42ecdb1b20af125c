"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import convscope
from convscope.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


HOMEWORK = """
import convscope

def conv(x, kernel):
    return convscope.conv2d(x, kernel, flip=True, padding="same")

def conv_forward_naive(x, w, b, conv_param):
    return convscope.conv2d(x, w, b, stride=conv_param["stride"], padding=conv_param["pad"]), (x, w, conv_param)

def conv_backward_naive(dout, cache):
    x, w, conv_param = cache
    return convscope.conv2d_backward(x, w, dout, stride=conv_param["stride"], padding=conv_param["pad"])
"""


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, qapp):
    """The files that the examples name. Windows that they would open are not started."""
    from convscope_core.edits import first_document
    from convscope_core.files.projects import save_project
    from convscope_core.project import Project

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("convscope.showing.subprocess", Mock())
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)).save("photo.jpg")
    np.savetxt("matrix.csv", np.eye(5), delimiter=",")
    for name in ("homework.py", "layers.py"):
        Path(name).write_text(HOMEWORK)
    save_project(Path("work.convscope"), Project(first_document()))


def blocks(language):
    return [
        (page.name, block)
        for page in PAGES
        for block in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


COMMANDS = [line for _, block in blocks("sh") for line in block.splitlines() if line.startswith("convscope")]


@pytest.mark.parametrize("line", dict.fromkeys(line.partition("#")[0].strip() for line in COMMANDS))
def test_a_command_works_as_written(line, readers_folder):
    words = shlex.split(line)[1:]
    # The shortest movie goes through the same code.
    brief = ["--seconds", "1", "--size", "640x360"] * line.endswith(".mp4")
    assert main(words + brief) == (1 if words == ["check", "homework.py:conv"] else 0)
    assert "-o" not in words or Path(words[words.index("-o") + 1]).stat().st_size


@pytest.mark.parametrize(("page", "code"), blocks("python"), ids=[page for page, _ in blocks("python")])
def test_python_works_as_written(page, code, readers_folder, capsys):
    x, kernel, dz, batch = np.arange(25.0).reshape(5, 5), np.eye(3), np.ones((3, 3)), np.zeros((2, 1, 28, 28))
    layer = SimpleNamespace(
        weight=np.ones((8, 1, 3, 3)), bias=None, stride=1, padding=1, dilation=1, groups=1, padding_mode="zeros"
    )
    names = {
        "x": x,
        "kernel": kernel,
        "dz": dz,
        "dk": dz,
        "answer": dz,
        "mine": dz,
        "pooled": dz,
        "bias": 1,
        "batch": batch,
    }
    names |= {"convscope": convscope, "image": batch[0], "torch": Mock(**{"nn.Conv2d.return_value": layer})}
    if "model.onnx" in code:
        assert main(["train", "--epochs", "1", "-o", "model.onnx"]) == 0
    exec(compile(code, page, "exec"), names)
    printed = capsys.readouterr().out
    for promised in re.findall(r"print\(.*# (.*)", code):
        assert promised.strip(". ") in printed
