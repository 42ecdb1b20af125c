"""Photos: seeing the result at once, comparing it, and moving about in it."""

import threading
from unittest.mock import patch

import numpy as np
import pytest
from PIL import ImageQt
from PySide6.QtCore import QPoint, QPointF, Qt

import oracles
from convscope.figures.theme import DARK, LIGHT
from convscope.widgets.style import apply_theme
from convscope_core.explain.backward.nudging import NudgeStage
from convscope_core.explain.stages import SumStage
from documents import document_of


@pytest.fixture
def photo(user):
    user.choose("Input", "Camera")
    return user


def pixels(user, rect):
    picture = ImageQt.fromqpixmap(user.figure.grab(user.figure.on_screen(rect))).convert("RGB")
    return np.asarray(picture).astype(int)


def lower_corner(grid_view):
    box = grid_view.box
    return box.adjusted(0.7 * box.width(), 0.8 * box.height(), -3, -3)


def test_a_photo_opens_filtered_with_the_window_on_an_edge(photo):
    assert pixels(photo, lower_corner(photo.layout.result)).std() > 3
    assert np.ptp(photo.stepper.stage.explain(*photo.stepper.position[:2]).window.values) > 100


@pytest.mark.parametrize(("control", "choice"), [("Kernel", "Outline"), ("Input", "Astronaut")])
def test_a_change_in_the_middle_of_a_sweep_shows_the_whole_result(photo, control, choice):
    photo.press("Space", "Space")
    assert (photo.stepper.position[:2], pixels(photo, lower_corner(photo.layout.result)).std(axis=(0, 1)).max()) == (
        (0, 0),
        0,
    )
    photo.choose(control, choice)
    assert pixels(photo, lower_corner(photo.layout.result)).std(axis=(0, 1)).min() > 3


@pytest.mark.parametrize("name", ["Camera", "Noise"])
def test_what_pooling_halves_is_drawn_half_as_large(user, name):
    user.choose("Input", name)
    user.click("Max")
    assert user.layout.result.box.width() == pytest.approx(user.layout.source.box.width() / 2)


def test_the_wipe_has_the_input_before_its_edge_and_the_result_after(photo):
    photo.arrange("Wipe")
    box = photo.layout.source.box
    sky = box.adjusted(0.6 * box.width(), 8, -0.3 * box.width(), -0.9 * box.height())
    after = pixels(photo, sky).mean()
    photo.drag(photo.cell("result", *photo.stepper.position[:2]), photo.cell("result", 300, 450))
    assert photo.stepper.position.column == pytest.approx(450, abs=2)
    photo.stepper.go(photo.stepper.position._replace(row=301), 0)
    before = pixels(photo, sky).mean()
    assert (before, after) == pytest.approx((photo.document.source.values[0, 10:50, 307:358].mean(), 247), abs=4)


def test_filters_side_by_side_are_one_size_and_share_one_window(photo):
    photo.press("Ctrl+T", "Ctrl+T")
    photo.arrange("Side by side")
    assert len({grid_view.box.size().toTuple() for grid_view in photo.layout.views("result")}) == 1
    photo.click_at(photo.cell("result", 200, 300, place=1))
    photo.hover(QPoint(1, 1))
    row, column, _ = photo.stepper.position
    assert (photo.document.bank.selected, abs(row - 200) < 3, abs(column - 300) < 3) == (1, True, True)
    window = photo.document.source.values[0, row : row + 3, column : column + 3]
    for kernel in photo.document.bank.weights:
        assert f"Z[{row}, {column}] = {(window * kernel).sum():.0f}".replace("-", "−") in photo.texts()


def test_max_and_average_stand_side_by_side(user):
    user.choose("Input", "Numbers 4 × 4")
    user.choose("Kernel", "No convolution")
    user.click("Average")
    user.press("Y")
    for kind, grid_view in zip(("max", "avg"), user.layout.views("result"), strict=True):
        expected = oracles.pool2d(kind, user.document.source.values[None], (2, 2), stride=(2, 2))
        assert np.array_equal(grid_view.grid.array.whole(), expected[0])


def test_a_colour_picture_splits_into_planes_of_their_own_colours(user, qtbot):
    user.choose("Input", "Astronaut")
    user.arrange("R, G, B")
    assert user.stepper.unfolded < 1
    qtbot.waitUntil(lambda: user.figure.figure.frame.unfolded == 1)
    _, *planes = user.layout.views("source")
    assert [pixels(user, plane.box).mean(axis=(0, 1)).argmax() for plane in planes] == [0, 1, 2]


def test_fine_stripes_shrink_to_an_even_gray(user):
    stripes = np.tile([0.0, 0.0, 255.0], (700, 233))
    user.window.session.edit(lambda _: document_of(stripes, [[1]]))
    assert pixels(user, lower_corner(user.layout.source)).std() < 25


def test_two_fingers_pan_and_a_wheel_or_a_pinch_zooms(photo):
    middle = photo.point(photo.layout.source.box)
    photo.swipe(middle, QPoint(0, 60))
    assert photo.stepper.view.zoom == 1
    photo.scroll(middle, 2)
    photo.scroll(middle, 2, Qt.KeyboardModifier.ControlModifier)
    assert photo.stepper.view.zoom == pytest.approx(1.4**4)
    before = QPointF(*photo.layout.source.origin)
    photo.swipe(middle, QPoint(30, -20))
    moved = (QPointF(*photo.layout.source.origin) - before) * photo.figure.scale
    assert (moved.toPoint(), photo.stepper.view.zoom) == (QPoint(30, -20), pytest.approx(1.4**4))


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=["light", "dark"])
def test_after_relu_the_scale_starts_at_zero_which_is_the_colour_of_the_ground(user, theme):
    apply_theme(theme)
    try:
        user.choose("Activation", "ReLU")
        user.press("W")
        result = user.layout.result
        dead = pixels(user, result.rect(1, 2).adjusted(8, 8, -50, -50)).mean()
    finally:
        apply_theme(LIGHT)
    assert (user.result[1][2], result.colouring.low) == (0, 0)
    assert dead < 60 if theme is DARK else dead > 240


def test_a_gradient_of_ones_says_so(photo):
    photo.window.pages.switch_to("backprop")
    assert "1 everywhere" in photo.texts()


@pytest.mark.parametrize(("page", "stage"), [("backprop", SumStage), ("nudge", NudgeStage)])
def test_a_slow_cell_is_worked_out_off_the_gui_thread(threaded, page, stage):
    threads = set()
    explain = stage._explain

    def watched(*arguments):
        threads.add(threading.current_thread())
        return explain(*arguments)

    threaded.choose("Input", "Camera")
    with patch.object(stage, "_explain", watched):
        threaded.window.pages.switch_to(page)
        threaded.wait()
        threaded.press("Home")
        for _ in range(3):
            threaded.stepper.step(1)
            threaded.figure.grab()
        threaded.wait()
        threaded.figure.grab()
    assert threaded.figure.figure.frame.position[:2] == (1, 0)
    assert threads
    assert threading.main_thread() not in threads


def test_the_gradient_of_a_photo_opens_whole(photo):
    photo.window.pages.switch_to("backprop")
    photo.press("]", "]")
    assert (photo.stepper.stage.key, photo.stepper.view.whole) == ("scatter", True)
    assert 200 < photo.stepper.position.row < 300
