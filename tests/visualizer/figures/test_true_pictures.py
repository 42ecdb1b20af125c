"""Figures that could be drawn so as to say something false."""

from unittest.mock import patch

import numpy as np
import pytest
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtTest import QTest

from convscope.figures.canvas import Canvas
from convscope.figures.network.tiles import draw_kernels
from convscope.figures.theme import DARK, LIGHT
from convscope_core.explain.colouring import NAN_COLOUR, SIGNED_PALETTES
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.linear import Dense
from driver import LEFT
from lecturer import Lecturer
from networks import project_of, small_setup


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=["light", "dark"])
def test_between_a_filters_slices_is_the_card_and_only_nan_is_marked(qapp, theme):
    weights = np.ones((1, 3, 2, 2), np.float32)
    weights[0, 1], weights[0, 2, 1, 0] = -1, np.nan
    image = QImage(5, 5, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        draw_kernels(Canvas(painter, theme), [QRectF(0, 0, 5, 5)], weights)
    palette = SIGNED_PALETTES[theme.is_dark]
    colours = {"+": palette[-1].tolist(), "-": palette[0].tolist(), "N": NAN_COLOUR}
    signs = {QColor(*levels).rgb(): sign for sign, levels in colours.items()} | {QColor(theme.card).rgb(): "."}
    drawn = ["".join(signs[image.pixel(x, y)] for x in range(5)) for y in range(5)]
    assert drawn == ["++.--", "++.--", ".....", "++...", "N+..."]


def test_use_counts_stand_in_no_equation(user):
    assert {"Input X", "Kernel K", "="} <= set(user.texts())
    user.press("A", "U")
    assert "Uses of X" in user.texts()
    assert not {"Kernel K", "=", "→"} & set(user.texts())
    user.press("K")
    user.type("7\n")
    assert user.document.bank.kernel[0, 0, 0] == 7
    assert "Input X" in user.texts()


@pytest.mark.parametrize("page", ["Nudge", "Check"])
def test_where_no_window_slides_there_are_no_use_counts(user, page):
    user.click("Backprop", page)
    if page == "Check":
        user.paste("1 2 3; 4 5 6; 7 8 9")
    user.press("U")
    assert not user.reads("Uses of")


def wired_from(lecturer):
    """Return the tiles that the selected channel's wires start at."""
    with patch("convscope.figures.network.overview._link") as link:
        lecturer.texts()
    return [call.args[1] for call in link.call_args_list if call.args[3] == LIGHT.amber]


@pytest.fixture
def lecturer(window):
    made = Lecturer(window)
    made.start_from(project_of(small_setup((Conv(4), Activation("relu"), Conv(6), Conv(6, groups=2), Dense(3)))))
    return made


@pytest.mark.parametrize(
    ("layer", "channel", "sources"), [(1, 2, [2]), (2, 5, [0, 1, 2, 3]), (3, 2, [0, 1, 2]), (3, 3, [3, 4, 5])]
)
def test_a_channel_is_wired_to_the_maps_that_it_reads(lecturer, layer, channel, sources):
    lecturer.press(*["]"] * (layer + 1), *["N"] * channel)
    assert wired_from(lecturer) == [lecturer.layout.columns[layer - 1].tiles[each] for each in sources]


@pytest.mark.parametrize("layer", range(4))
def test_only_the_first_layer_is_wired_to_the_image_when_enlarged(lecturer, layer):
    lecturer.press(*["]"] * (layer + 1))
    heading = lecturer.layout.columns[layer].area.topLeft() + QPointF(5, -20)
    QTest.mouseClick(lecturer.figure, LEFT, pos=(heading * lecturer.figure.scale).toPoint())
    assert wired_from(lecturer) == ([] if layer else [lecturer.layout.picture])
    assert lecturer.reads(f"from layer {layer}" if layer else "from the input")


def test_the_rule_of_descent_is_told_as_it_is_run(user):
    user.click("Backprop", "Learn")

    def told_and_true():
        descent = user.page.learner.descent
        with patch.object(Canvas, "paragraph") as paragraph:
            user.control("One step of descent").grab()
        against = (np.diff(descent.kernels, axis=0) * descent.gradients[:-1] <= 0).all()
        return "every weight" in paragraph.call_args.args[1], against

    assert told_and_true() == (False, False)
    user.click("Momentum")
    assert told_and_true() == (True, True)
