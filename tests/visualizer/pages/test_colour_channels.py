"""Three channels are red, green and blue only in a colour picture."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image
from scipy.signal import correlate

from convscope.cli import main
from convscope_core.document import edits
from convscope_core.document.from_call import project_for
from convscope_core.document.from_network import suits_photo
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.nn.graph import chain
from convscope_core.nn.network import Network
from convscope_core.ops.conv import Conv
from convscope_core.ops.linear import Dense
from oracles import noise

COLOUR_NAMES = {"All", "R", "G", "B"}
PIXELS = np.random.default_rng(0).integers(0, 256, (3, 20, 24), np.uint8)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_maps_that_are_sent_on_are_summed(user, count):
    user.press(*["Ctrl+T"] * (count - 1), "Ctrl+Return")
    maps, kernel = user.document.source.values, user.document.bank.kernel[0]
    assert len(maps) == count
    assert_allclose(user.result, sum(correlate(each, kernel, "valid") for each in maps), atol=1e-9)
    assert not COLOUR_NAMES & set(user.texts())
    assert all(grid_view.channel is not None for _, _, grid_view in user.layout.panes)


def test_maps_stay_maps_when_mixed_edited_or_saved(user, tmp_path):
    user.press("Ctrl+T", "Ctrl+T", "Ctrl+Return", "G")
    assert_allclose(user.stepper.stage.source.array.whole()[0], user.document.source.values.mean(axis=0), atol=1e-5)
    user.press("G")
    assert user.document.bank.depth == 3
    assert not edits.cropped(user.document, range(2), range(2)).source.is_colour
    save_project(tmp_path / "a.convscope", user.window.pages.project())
    assert not open_project(tmp_path / "a.convscope").document.source.is_colour


def test_the_next_channel_of_three_maps_is_always_another(user):
    user.press("Ctrl+T", "Ctrl+T", "Ctrl+Return")
    user.arrange("Standard")
    shown = []
    for _ in range(4):
        user.press("N")
        shown.append(user.stepper.view.channel)
    assert shown == [1, 2, 0, 1]


def test_a_filtered_colour_picture_is_still_one(user):
    user.choose("Input", "Colour 3 × 5 × 5")
    user.click("Each channel")
    user.press("Ctrl+Return")
    assert np.shape(user.result) == (3, 1, 1)
    user.arrange("Standard")
    assert set(user.texts()) >= COLOUR_NAMES


@pytest.mark.parametrize(
    ("name", "save", "is_colour"),
    [
        ("photo.png", lambda path: Image.fromarray(PIXELS.transpose(1, 2, 0)).save(path), True),
        ("photo.npy", lambda path: np.save(path, PIXELS.transpose(1, 2, 0) / 255), True),
        ("maps.npy", lambda path: np.save(path, noise(3, 20, 24).clip(0)), False),
        ("stains.tif", lambda path: tifffile.imwrite(path, PIXELS, imagej=True, metadata={"axes": "CYX"}), False),
    ],
)
def test_a_file_is_shown_in_colour_only_if_it_is_a_colour_picture(user, tmp_path, name, save, is_colour):
    save(tmp_path / name)
    user.drop(tmp_path / name)
    assert ("R" in user.texts()) == is_colour


def test_show_tells_a_loaded_photo_from_maps():
    assert project_for(PIXELS.astype(np.float32), [[1]]).document.source.is_colour
    assert not project_for(noise(3, 20, 24), [[1]]).document.source.is_colour


def test_a_filter_over_three_maps_is_not_offered_for_a_photo():
    network = Network((3, 12, 12), chain((Conv(3), Conv(2), Dense(2))))
    assert [suits_photo(network, index) for index in (0, 1)] == [True, False]


def test_three_maps_are_not_written_as_a_colour_picture(tmp_path, capsys):
    np.save(tmp_path / "x.npy", PIXELS[0])
    np.save(tmp_path / "k.npy", noise(3, 1, 3, 3))
    assert (
        main(["apply", str(tmp_path / "x.npy"), "--kernel", str(tmp_path / "k.npy"), "-o", str(tmp_path / "z.png")])
        == 2
    )
    assert "3 maps" in capsys.readouterr().err
