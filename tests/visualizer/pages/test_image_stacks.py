"""Scientific images in the window and the command."""

import numpy as np
import tifffile
from numpy.testing import assert_array_equal

from convscope.cli import main

STACK = np.arange(3 * 5 * 6, dtype=np.uint8).reshape(3, 5, 6)


def test_the_window_names_the_page_and_offers_the_others(user, tmp_path):
    tifffile.imwrite(tmp_path / "cells.tif", STACK, photometric="minisblack")
    user.drop(tmp_path / "cells.tif")
    assert user.document.source.name == "cells.tif, page 1 of 3"
    assert user.message == "Opened cells.tif at page 1 of 3."
    user.click("Page 3")
    assert user.document.source.name == "cells.tif, page 3 of 3"
    assert_array_equal(user.document.source.values, STACK[2:])


def test_the_command_names_the_page_and_takes_another(tmp_path, capsys):
    tifffile.imwrite(tmp_path / "cells.tif", STACK, photometric="minisblack")
    command = ["apply", str(tmp_path / "cells.tif"), "--kernel", "1", "-o", str(tmp_path / "out.npy")]
    assert main(command) == 0
    assert "page 1 of 3. Choose another with --array" in capsys.readouterr().err
    assert main([*command, "--array", "2"]) == 0
    assert_array_equal(np.load(tmp_path / "out.npy"), STACK[1])
    assert not capsys.readouterr().err
    assert main(["export", str(tmp_path / "cells.tif"), "-o", str(tmp_path / "out.png")]) == 0
    assert "page 1 of 3" in capsys.readouterr().err


def test_a_dim_picture_is_visible_even_with_a_hot_pixel(user, tmp_path):
    samples = np.random.default_rng(0).integers(0, 1000, (200, 200, 3), np.uint16)
    samples[7, 7] = 65535
    tifffile.imwrite(tmp_path / "dim.tif", samples)
    user.drop(tmp_path / "dim.tif")
    grid = user.stepper.stage.source
    assert 100 < grid.colouring().colours(grid.array.whole()).mean() < 155
