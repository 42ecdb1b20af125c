"""Awkward data in the window and in `apply`."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QApplication

from convscope.cli import main

RASTER = np.float32(
    [[-3.4028235e38, 0.068, 0.345, 0.185], [0.32, 0.285, 0.099, 0.12345679], [0.232, 0.167, 0.398, 0.087]]
)


@pytest.fixture
def raster(tmp_path):
    np.save(tmp_path / "raster.npy", RASTER)
    return tmp_path / "raster.npy"


def test_the_window_shows_the_cells_beside_a_no_data_cell(user, raster):
    user.drop(raster)
    user.press("End")
    assert {"0.068", "0.345"} <= set(user.texts())
    user.press("Home")
    assert "0.34" not in user.texts()
    user.hover(user.cell("source", 1, 3))
    assert user.reads("X[1, 3] = 0.12345679")
    user.hover(user.cell("source", 0, 0))
    assert user.reads("X[0, 0] = −3.4028235e38")


def test_the_parts_of_a_photos_kernel_gradient_add_up_to_its_total(user, tmp_path):
    photo = np.random.default_rng(0).integers(100, 256, (300, 300, 3), np.uint8)
    Image.fromarray(photo).save(tmp_path / "photo.png")
    user.drop(tmp_path / "photo.png")
    user.press("Ctrl+2", "End")
    parts = photo[2:, 2:].sum(axis=(0, 1))
    assert user.reads(f"{' + '.join(map(str, parts))} = {parts.sum()}")


def test_check_is_not_fooled_by_an_offset(user):
    user.press("Ctrl+2")
    user.click("Check")
    QApplication.clipboard().setText("1000001 1000000 1000000 1000001; " * 2 + "1000000 1000000 1000000 1000001")
    user.click("Paste the input")
    for answer, mark in (("0 0", "✗"), ("-2 3", "✗"), ("2 -3", "✓")):
        user.paste(answer)
        assert user.page.headline.text().startswith(mark)


def test_apply_prints_the_cells_beside_a_no_data_cell(raster, capsys):
    assert main(["apply", str(raster), "--kernel", "1 -1"]) == 0
    assert capsys.readouterr().out.split()[:5] == ["-3.4028235e+38", "-0.277", "0.16", "0.035", "0.186"]
    assert main(["apply", str(raster), "--kernel", "1"]) == 0
    assert capsys.readouterr().out.split() == [str(value) for value in RASTER.ravel()]


@pytest.mark.parametrize("display", ["signed", "abs", "stretch"])
def test_apply_colours_the_cells_beside_a_no_data_cell(raster, display):
    out = raster.with_suffix(".png")
    assert main(["apply", str(raster), "--kernel", "1", "--display", display, "-o", str(out)]) == 0
    assert np.ptp(np.asarray(Image.open(out).convert("L"))[1:]) > 80


def test_apply_does_not_stretch_noise_into_a_picture(tmp_path):
    ramp, out = tmp_path / "ramp.npy", tmp_path / "out.png"
    np.save(ramp, np.arange(240, dtype=np.uint8).reshape(6, 40))
    assert main(["apply", str(ramp), "--kernel", "0.1 -0.2 0.1", "--display", "stretch", "-o", str(out)]) == 0
    assert not np.asarray(Image.open(out)).any()
