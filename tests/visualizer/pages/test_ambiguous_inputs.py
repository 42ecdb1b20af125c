"""A table or a data set with two readings is asked about, by whichever way it comes in."""

import numpy as np
import pytest
from PIL import Image

from convscope.cli import main
from lecturer import Lecturer
from networks import project_of, small_setup

DOUBTFUL = "0\t1\t2\n5\t0\t7\n3\t3\t1"
VALUES = [[5, 0, 7], [3, 3, 1]]


def test_a_dropped_table(user, tmp_path):
    (tmp_path / "t.tsv").write_text(DOUBTFUL)
    before = user.document
    user.drop(tmp_path / "t.tsv")
    assert (user.message, user.document) == ("t.tsv: The first row could be values or column numbers.", before)
    user.click("Skip the first row")
    assert user.document.source.values.squeeze().tolist() == VALUES


@pytest.mark.parametrize("shortcut", ["Ctrl+V", "Ctrl+Shift+V"])
def test_a_pasted_input_or_kernel(user, shortcut):
    user.paste(DOUBTFUL, shortcut)
    user.click("Skip the first row")
    values = user.document.source.values if shortcut == "Ctrl+V" else user.document.bank.weights
    assert np.squeeze(values).tolist() == VALUES


def test_a_dropped_folder_of_loose_images(window, tmp_path):
    lecturer = Lecturer(window)
    lecturer.start_from(project_of(small_setup()))
    (tmp_path / "pets").mkdir()
    for number, image in enumerate(small_setup().dataset.train_images[:20]):
        Image.fromarray(image[0]).save(tmp_path / "pets" / f"{('cat', 'dog')[number % 2]}_{number}.png")
    lecturer.drop(tmp_path / "pets")
    assert "their names may give the classes" in lecturer.message
    lecturer.click("The start of each name: “cat”, “dog”")
    assert lecturer.training.run.data.classes == ("cat", "dog")


def test_export_takes_the_option_that_it_names(qapp, tmp_path, capsys):
    (tmp_path / "t.tsv").write_text(DOUBTFUL + "\n8\t6\t4")
    line = ["export", str(tmp_path / "t.tsv"), "-o", str(tmp_path / "t.tex")]
    assert main(line) == 2
    assert "--table header" in capsys.readouterr().err
    assert main([*line, "--table", "header"]) == 0
    assert rf"\boxed{{{(5 + 3 + 8) - (7 + 1 + 4)}}}" in (tmp_path / "t.tex").read_text()


def test_a_block_pasted_into_a_cell(user):
    user.click_at(user.cell("kernel", 0, 0))
    user.paste(DOUBTFUL)
    user.click("Skip the first row")
    assert user.document.bank.weights.squeeze()[:2].tolist() == VALUES


@pytest.mark.parametrize(("dtype", "is_scaled"), [("u1", False), ("u2", True), ("i4", False), ("f4", False)])
def test_the_window_and_apply_say_when_values_are_scaled(user, tmp_path, capsys, dtype, is_scaled):
    Image.fromarray(np.arange(25, dtype=dtype).reshape(5, 5)).save(tmp_path / "a.tif")
    user.drop(tmp_path / "a.tif")
    assert ("scaled to 0..255" in user.message) == is_scaled
    assert main(["apply", str(tmp_path / "a.tif"), "--kernel", "1"]) == 0
    assert ("scaled to 0..255" in capsys.readouterr().err) == is_scaled
