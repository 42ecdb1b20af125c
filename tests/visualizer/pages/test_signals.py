from unittest.mock import Mock

import numpy as np
import pytest
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.plot import Plot

SHAPES = ["Box", "Triangle", "Gaussian", "Exponential", "Ramp", "Impulse", "Noisy tones", "Your drawing"]


@pytest.fixture
def user(user):
    user.click("Signals")
    return user


def at(user, plot, place, value):
    return (plot.point(place, value) * user.figure.scale).toPoint()


def test_dragging_slides_g(user):
    user.choose("g", "Box")
    plot = user.figure.figure_layout.panels[0].sliding
    user.drag(at(user, plot, -3, 0.5), at(user, plot, 0, 0.5))
    assert user.page.view.shift == pytest.approx(0, abs=0.011)
    user.press("Right", "Left", "Right")
    assert user.page.view.shift in (0, 0.25)
    assert user.reads("dt = 2") or user.reads("dt = 1.75")


def test_g_flips_before_it_slides(user):
    user.press("Home")
    assert (user.page.view.flip, user.page.player.status) == (0, "Flip g")
    user.press("Right", "Right")
    assert user.page.player.status == "Shift x = −4"
    user.press("Left")
    assert user.page.view.flip == 0.5


def test_playing_runs_to_the_end(user, qtbot):
    user.page.player.scrub(0.99)
    user.press("Space")
    qtbot.waitUntil(lambda: not user.page.player.playing, timeout=60_000)
    assert user.page.view.shift == 4


def test_the_discrete_sums_are_written_out(user):
    user.click("Discrete", "Beside correlation")
    assert user.reads("= 1×0.1 + 1×0.2 + 1×0.5 + 1×1 = 1.8")
    assert user.reads("= 1×1 + 1×0.5 = 1.5")


def test_a_drawing_is_one_edit(user):
    plot = user.figure.figure_layout.plots[1]
    user.drag(at(user, plot, -2, 0.5), at(user, plot, -1, 0.5))
    assert user.document.signals.g_drawn[:6] == pytest.approx([0.5] * 5 + [0], abs=0.02)
    user.press("Ctrl+Z")
    assert user.document.signals.g == "exponential"


@pytest.mark.parametrize("kind", ["Continuous", "Discrete"])
def test_every_shape_can_be_slid_along_itself(user, kind):
    user.click(kind, "Whole result")
    for shape in SHAPES:
        user.choose("f", shape)
        user.choose("g", shape)
        assert user.reads("Convolution")


def test_a_filter_is_designed_and_dragged(user):
    user.click("Filters")
    user.enter("From, Hz", "50")
    assert "must start below" in user.message
    user.choose("Filter", "Moving average")
    user.enter("Length", "25")
    assert user.reads("20% of the noise gets through")
    plot = user.figure.figure_layout.waves[0]
    user.drag(at(user, plot, 100, 0), at(user, plot, 3, 0))
    assert user.reads("y[3] =")


def test_a_thinned_curve_keeps_a_gentle_corner():
    canvas, places = Mock(), np.linspace(-1, 1, 201)
    Plot(QRectF(0, 0, 200, 10), (-1, 1), (0, 1)).curve(canvas, places, np.maximum(places, 0), "black")
    points = canvas.polyline.call_args.args[0]
    assert QPointF(100, 10) in points
    assert len(points) < 10
