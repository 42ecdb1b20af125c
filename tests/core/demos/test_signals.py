import math

import numpy as np
import pytest
from scipy import signal, special

from convscope_core.demos.signals.filtering import filtering_of
from convscope_core.demos.signals.settings import SignalSetup
from convscope_core.demos.signals.shapes import with_stroke
from convscope_core.demos.signals.sliding import slide_of
from convscope_core.util.errors import InputError

WIDTHS = [(2, 2), (0.5, 4), (4, 4), (1.237, 0.5)]


def box_with_box(x, a, b):
    return np.clip((a + b) / 2 - abs(x), 0, min(a, b))


def gaussian_with_gaussian(x, a, b):
    variance = (a**2 + b**2) / 16
    return a * b / 16 * math.sqrt(2 * math.pi / variance) * np.exp(-(x**2) / (2 * variance))


def box_with_exponential(x, a, b):
    return b / 3 * (np.exp(-3 * np.maximum(x - a / 2, 0) / b) - np.exp(-3 * np.maximum(x + a / 2, 0) / b))


def gaussian_with_exponential(x, a, b):
    sigma, rate = a / 4, 3 / b
    tail = special.erfc((rate * sigma**2 - x) / (sigma * math.sqrt(2)))
    return sigma * math.sqrt(math.pi / 2) * np.exp((rate * sigma) ** 2 / 2 - rate * x) * tail


@pytest.mark.parametrize("widths", WIDTHS)
@pytest.mark.parametrize(
    "closed_form", [box_with_box, gaussian_with_gaussian, box_with_exponential, gaussian_with_exponential]
)
def test_integrals_match_closed_forms(closed_form, widths):
    slide = slide_of(SignalSetup(*closed_form.__name__.split("_with_"), *widths))
    np.testing.assert_allclose(slide.result, closed_form(slide.shifts, *widths), atol=1e-3)


def test_an_impulse_gives_back_the_other_function():
    slide = slide_of(SignalSetup("impulse", "gaussian"))
    np.testing.assert_allclose(slide.result, np.exp(-2 * slide.shifts**2), atol=1e-3)


@pytest.mark.parametrize("flips", [True, False])
@pytest.mark.parametrize("discrete", [True, False])
def test_the_result_is_scipys_and_the_area_of_the_product(discrete, flips):
    slide = slide_of(SignalSetup("tones", "exponential", 4, 3, discrete=discrete), flips)
    full = (signal.convolve if flips else signal.correlate)(slide.f, slide.g) / slide.density
    for shift in (-slide.reach, -1, 0, 2, slide.reach):
        assert slide.value(shift) == pytest.approx(full[len(full) // 2 + shift * slide.density], abs=1e-9)
        assert slide.value(shift) == pytest.approx(sum(f * g for f, g in slide.terms(shift)) / slide.density, abs=1e-9)


def test_a_stroke_changes_only_what_it_crosses():
    setup = with_stroke(SignalSetup(), "f", (2, 7), (1.5, 0))
    assert setup.f == "drawn"
    assert setup.f_drawn == (0,) * 4 + (1,) * 9 + (0, 0, 1, 1)


@pytest.mark.parametrize("length", [3, 61, 127])
@pytest.mark.parametrize(("kind", "cuts"), [("low", 12), ("high", 12), ("band", (12, 32))])
def test_pass_filters_are_scipys(kind, cuts, length):
    expected = signal.firwin(length, cuts, pass_zero=f"{kind}pass", fs=256)
    np.testing.assert_allclose(filtering_of(SignalSetup(filter=kind, length=length)).kernel, expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["average", "gaussian", "low", "high", "band"])
def test_filtering_wraps_round_and_multiplies_spectra(kind):
    made = filtering_of(SignalSetup(filter=kind, length=101))
    expected = np.convolve(np.pad(made.signal, 50, "wrap"), made.kernel, "valid")
    np.testing.assert_allclose(made.result, expected, atol=1e-12)
    np.testing.assert_allclose(made.spectra[2], made.spectra[0] * made.spectra[1], atol=1e-12)


def test_the_opening_band_keeps_only_the_middle_tone():
    before, _, after = filtering_of(SignalSetup(noise=0)).spectra
    assert before[[4, 20, 60]] == pytest.approx([1, 0.7, 0.5])
    assert after[[4, 20, 60]] == pytest.approx([0, 0.7, 0], abs=0.01)


@pytest.mark.parametrize(
    "bad",
    [
        {"f": "sinc"}, {"g_width": math.nan}, {"f_drawn": (1.0,)}, {"g_drawn": (math.nan,) * 17}, {"noise": -1},
        {"length": 4}, {"length": 10**9 + 1}, {"cut": 128}, {"band": (30, 30)},
    ],
)  # fmt: skip
def test_impossible_settings_are_refused(bad):
    with pytest.raises(InputError):
        SignalSetup(**bad)
