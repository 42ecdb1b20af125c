"""No command writes over a file that it reads."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from convscope.cli import main
from convscope_core.document.edits import first_document
from convscope_core.document.project import Project
from convscope_core.formats.project_file import save_project


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/cats").mkdir(parents=True)
    for name in ("p.png", "data/cats/1.png"):
        Image.fromarray(np.arange(64, dtype=np.uint8).reshape(8, 8)).save(name)
    np.save("k.npy", np.ones((3, 3)))
    np.savez("d.npz", x=np.zeros((4, 8, 8)), y=[0, 1, 0, 1])
    save_project(Path("doc.convscope"), Project(first_document()))
    links = {"link.png": "p.png", "doc.svg": "doc.convscope", "d.onnx": "d.npz", "cat.onnx": "data/cats/1.png"}
    try:
        for link, target in links.items():
            Path(link).symlink_to(target)
    except OSError:
        pytest.skip("This account cannot make links.")
    Path("twin.png").hardlink_to("p.png")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "apply p.png --kernel k.npy -o p.png",
        "apply p.png --kernel k.npy -o data/../p.png",
        "apply p.png --kernel k.npy -o link.png",
        "apply link.png --kernel k.npy -o p.png",
        "apply p.png --kernel k.npy -o twin.png",
        "apply p.png --kernel k.npy -o ./k.npy",
        "export p.png -o p.png",
        "export doc.convscope -o doc.svg",
        "train --data d.npz -o d.onnx",
        "train --data data -o cat.onnx",
    ],
)
def test_an_output_that_is_an_input_is_refused(line, capsys):
    before = contents()
    assert main(shlex.split(line)) == 2
    assert "would replace the input" in capsys.readouterr().err
    assert contents() == before


def test_any_other_file_is_replaced():
    Path("old.csv").write_text("old")
    assert main(["apply", "k.npy", "--kernel", "1 1 1;" * 2 + "1 1 1" + " " * 5000, "-o", "old.csv"]) == 0
    assert Path("old.csv").read_text() == "9\n"
