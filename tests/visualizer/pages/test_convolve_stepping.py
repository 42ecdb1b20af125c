"""Moving the window, pointing at cells and debugging, through the window."""

from unittest.mock import patch

import pytest
from PySide6.QtCore import QPoint

from convscope.figures.grid_view import GridView


def cell(user):
    return user.stepper.position[:2]


def test_stepping_by_cell_row_and_product(user):
    user.press("Right")
    assert cell(user) == (0, 1)
    user.press("R", "Right", "Right")
    assert cell(user) == (1, 2)
    user.press("Home", "P", "Right", "Right", "Right")
    assert user.reads("20 × (−1) = −20 so far 0")
    user.click("To the end")
    assert user.stepper.position == (2, 2, 8)


def test_the_arithmetic_is_written_out(user):
    user.click_at(user.cell("result", 1, 0))
    assert user.reads("Z[1, 0] = Σ window × kernel + bias  20 + 0 − 1  +  20 + 0 − 1  +  1 + 0 − 1  = 38")


def test_the_window_is_dragged(user):
    user.drag(user.cell("source", 1, 1), user.cell("source", 3, 2))
    assert cell(user) == (2, 1)


def test_playing_stops_at_a_breakpoint_and_then_at_the_end(user, qtbot):
    user.press("Down", "B", "Home", *["."] * 20)
    for stop in ((1, 0), (2, 2)):
        user.press("Space")
        qtbot.waitUntil(lambda: not user.stepper.playing, timeout=60_000)
        assert cell(user) == stop


def test_continuing_to_a_condition_both_ways(user):
    user.click("Debug: breakpoints, jumps, pin")
    user.choose("Stop at", "Below")
    user.enter("Threshold", -1)
    user.press("F5", "F5")
    assert cell(user) == (1, 2)
    user.press("F5")
    assert user.message == "No breakpoint lies ahead."
    user.press("Shift+F5")
    assert cell(user) == (0, 2)


def test_jumping_to_the_extremes(user):
    user.press("M")
    assert cell(user) == (1, 0)
    user.press("Shift+M")
    assert cell(user) == (1, 2)


def test_a_pinned_cell_shows_how_it_changed(user):
    user.press("I", "End")
    user.enter("Bias", 5)
    assert user.reads("Z[0, 0]: 19 → 24")


@pytest.mark.parametrize(
    ("spot", "reading", "rows", "columns"),
    [
        (("result", 0, 0), "Z[0, 0] = 19", [0, 1, 2], [0, 1, 2]),
        (("source", 0, 3), "X[0, 3] = 20", [0], [1, 2]),
        (("kernel", 2, 0), "K[2, 0] = 1", [2, 3, 4], [0, 1, 2]),
    ],
)
def test_hovering_reads_a_cell_and_lights_those_linked_to_it(user, spot, reading, rows, columns):
    user.hover(user.cell(*spot))
    with patch.object(GridView, "highlight") as highlight:
        assert reading in user.texts()
    assert [lit.tolist() for lit in highlight.call_args.args[1:3]] == [rows, columns]


def test_use_counts_are_read_but_not_edited(user):
    user.press("U")
    user.hover(user.cell("source", 2, 2))
    assert user.reads("X[2, 2] is used 9 times")
    user.double_click_at(user.cell("source", 2, 2))
    assert not user.figure.editor.isVisible()


def test_a_tie_is_named(user):
    user.choose("Kernel", "No convolution")
    user.click("Max")
    assert user.reads("2 cells tie, and the first wins max(1, 20, 20, 1) = 20")


def test_a_photo_zooms_about_the_pointer_and_pans(user):
    user.choose("Input", "Camera")
    point = user.cell("source", 200, 300)
    before = user.layout.source.position_at(point.toPointF())
    user.scroll(point, 14)
    assert user.layout.source.position_at(point.toPointF()) == pytest.approx(before, abs=0.01)
    assert str(user.document.source.values[0][user.layout.source.cell_at(point.toPointF())]) in user.texts()
    user.drag(point, point - QPoint(80, 0))
    assert user.layout.source.position_at((point - QPoint(80, 0)).toPointF()) == pytest.approx(before, abs=0.01)
    user.press("Z")
    assert user.stepper.view.zoom == 1


def test_a_display_is_labelled_and_changes_no_number(user):
    before = user.result
    user.click("Display: colours, use counts")
    user.choose("Output", "Absolute value")
    assert "Absolute value" in user.texts()
    assert user.result == before
