"""What the figure says, and that it can be read."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PySide6.QtGui import QColor

from convscope.figures.cells import ink_on, luminance
from convscope.figures.theme import THEMES
from convscope_core.document.document import Sliding
from convscope_core.explain.colouring import GRAY_PALETTE, SIGNED_PALETTES
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool
from documents import document_of, documents
from oracles import noise


def show(user, document):
    user.window.session.edit(lambda _: document)


def lightness(name):
    return luminance(np.array(QColor(name).getRgb()[:3]))


def contrast(first, second):
    return (max(first, second) + 0.05) / (min(first, second) + 0.05)


def test_numbers_stand_out_on_a_cell_of_any_colour():
    colours = np.concatenate(
        [*SIGNED_PALETTES.values(), GRAY_PALETTE, np.random.default_rng(0).integers(0, 256, (2000, 3))]
    )
    assert min(contrast(cell, lightness(ink_on(cell))) for cell in luminance(colours)) >= 4.5


@pytest.mark.parametrize("theme", THEMES.values(), ids=THEMES)
def test_words_stand_out_on_a_card(theme):
    tones = (theme.ink, theme.muted, theme.accent, theme.amber_ink, theme.danger, *theme.planes)
    assert min(contrast(lightness(tone), lightness(theme.card)) for tone in tones) >= 4.5


@pytest.mark.parametrize(
    ("pixels", "weights", "answer"),
    [
        ([100, 99], [1 / 9, 1 / 9], "≈ 22.111"),
        ([255, 98], [1 / 16, 1 / 16], "≈ 22.0625"),
        ([25, 1], [1 / 2, 1 / 4], "= 12.75"),
        ([255, 255, 255], [1 / 3] * 3, "= 255"),
    ],
)
def test_a_sum_is_equal_only_if_nothing_shown_was_rounded(user, pixels, weights, answer):
    show(user, document_of(np.array([pixels], np.uint8), [weights]))
    assert user.reads(answer)


def test_a_mean_and_a_sigmoid_admit_their_rounding(user):
    pixels = np.array([[100, 99, 0, 0, 0, 0, 0, 0, 0]], np.uint8)
    show(user, document_of(pixels, [[1]], convolves=False, pool=Pool("avg", (1, 9))))
    assert user.reads("≈ 22.111")
    show(user, document_of(pixels, [[1]], activation=Activation("sigmoid")))
    assert "≈ 1" in user.texts()


def test_one_wide_number_does_not_hide_the_others(user):
    values = np.zeros((7, 7))
    values[6, 5:] = 47, -999_999_993
    show(user, document_of(values, np.ones((3, 3))))
    assert {"47", "−1e9"} <= set(user.texts())


def test_a_long_signal_can_be_seen_and_clicked(user):
    show(user, document_of(noise(1, 5000), noise(1, 9)))
    assert user.layout.source.box.height() >= 12
    user.click_at(user.point(user.layout.result.box))
    assert user.stepper.position.column == pytest.approx(2496, abs=30)


def test_guides_keep_off_the_cells_that_they_pass(user, qtbot):
    def output_cells():
        qtbot.waitUntil(lambda: user.stepper.window_at == user.stepper.position[:2], timeout=60_000)
        picture, grid_view = user.figure.grab(), user.layout.result
        insides = (grid_view.rect(row, 0).adjusted(6, 6, -6, -6) for row in range(3))
        return [picture.copy(user.figure.on_screen(rect)).toImage() for rect in insides]

    user.press("W")
    before = output_cells()
    user.press("End")
    assert output_cells() == before


def paint_every_stage(user):
    for _ in user.stepper.trace.stages:
        user.press("End", "Shift+Left")
        assert user.stepper.trace.stage(user.stepper.view.stage).title in user.texts()
        user.press("]")


@pytest.mark.parametrize(
    ("values", "weights"),
    [
        ([[7.0]], [[0]]),
        ([[np.nan, np.inf], [-np.inf, 1e308]], noise(3, 3)),
        (np.full((2, 2), np.nan), [[np.inf]]),
        ([[5e-324, 0]], [[1]]),
        (noise(5000, 1), noise(9, 1)),
        (noise(70, 70), noise(63, 63)),
        (noise(16, 6, 7), noise(20, 16, 3, 3)),
    ],
    ids=["one cell", "not finite", "all NaN", "tiny", "tall", "large kernel", "deep bank"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extremes_are_painted(user, values, weights):
    layer = {"sliding": Sliding(padding="same"), "activation": Activation(), "pool": Pool("avg", (1, 1))}
    show(user, document_of(values, weights, **layer))
    paint_every_stage(user)


# One window serves all the examples, as it does a whole lecture.
@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(
    documents(),
    st.lists(st.sampled_from(["U", "N", "Z", "W", "P", "C", "B", "I", "K", "Esc", "+", "Down"]), max_size=4),
)
def test_any_layer_is_painted_in_any_view(user, document, keys):
    show(user, document)
    user.press(*keys, "Esc")
    paint_every_stage(user)


def test_a_minus_that_starts_a_row_of_the_sum_is_bracketed(user):
    show(user, document_of([[1, 2], [3, 4]], [[1, -1], [-1, -1]]))
    assert user.reads("1 − 2 + (−3) − 4")


def test_a_long_sum_leaves_out_its_zeros(user):
    show(user, document_of(np.pad([[5.0, 0, -2]], ((3, 3), (2, 2))), np.ones((7, 7))))
    assert user.reads("5 − 2 + 47 zeros")
