import numpy as np
import pytest
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage, QPainter

from convscope.figures.canvas import Canvas
from convscope.figures.formula import Over, Rounded, Word, draw_formula, formula_width, parse_latex
from convscope.figures.theme import LIGHT
from convscope.widgets.curve_card import CurveCard
from convscope.widgets.style import current_theme

pytestmark = pytest.mark.usefixtures("qapp")
RED = "#ff0000"


def painted(size, draw, theme=LIGHT):
    """Return the (H, W, 3) pixels that `draw` leaves on a card, and its result."""
    image = QImage(size, QImage.Format.Format_RGBX8888)
    image.fill(theme.card)
    with QPainter(image) as painter:
        result = draw(Canvas(painter, theme))
    return np.array(image.constBits()).reshape(size.height(), size.width(), 4)[..., :3], result


def in_colour(pixels, name):
    return np.abs(pixels - np.array(list(bytes.fromhex(name[1:])))).max(axis=2) < 60


@pytest.mark.parametrize(
    "formula",
    [
        "X ⊛ K ⊙ M",
        ["(f ∗ g) = ∫ f ⋆ g", Word(" = ∑ 12", None, True)],
        (Rounded(Over("n + 2p − f", [Word("s", None, True), " ∗ 2"])), " + 1"),
    ],
)
@pytest.mark.parametrize("room", [500, 110])
def test_a_formula_s_ink_fills_the_width_that_was_measured_and_keeps_to_its_room(formula, room):
    pixels, end = painted(QSize(600, 120), lambda canvas: draw_formula(canvas, 20, 60, formula, 30, room=room))
    inked = np.flatnonzero((pixels < 200).any(axis=(0, 2)))
    assert 19 <= inked[0] <= 25
    assert end - 5 <= inked[-1] <= end
    assert 0.85 * min(room, formula_width(formula, 30)) < end - 20 <= room


def test_latex_takes_the_tone_and_the_baseline_of_its_line():
    line = [parse_latex(r"\mathrm{H}", 40), Word("H", LIGHT.ink)]
    pixels, _ = painted(QSize(200, 100), lambda canvas: draw_formula(canvas, 10, 50, line, 40, RED))
    latex_foot, text_foot = (np.flatnonzero(in_colour(pixels, tone).any(axis=1))[-1] for tone in (RED, LIGHT.ink))
    assert abs(latex_foot - text_foot) <= 1


def test_an_exported_curve_lies_where_pyqtgraph_shows_it():
    card, theme, steps = CurveCard("Loss", str), current_theme(), np.arange(100.0)
    card.resize(400, 240)
    card.show()
    empty, _ = painted(card.plot.size(), card.plot.draw, theme)
    assert not in_colour(empty, theme.accent).any()
    card.show_curves(np.stack((steps, 2 * np.exp(-steps / 30)), axis=1), [], 100, 40)
    screen, _ = painted(card.plot.size(), lambda canvas: canvas.painter.drawPixmap(0, 0, card.plot.grab()), theme)
    export, _ = painted(card.plot.size(), card.plot.draw, theme)
    card.close()
    for tone in (theme.accent, theme.amber):
        shown, exported = (np.argwhere(in_colour(pixels, tone)) for pixels in (screen, export))
        distances = np.abs(shown[:, None] - exported).max(axis=2)
        assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) <= 2
