import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from convscope_core.explain.colouring import DISPLAY_TITLES, NAN_COLOUR, Colouring
from convscope_core.util.numbers import denoised, is_exact, number_text, spellings

PIXEL_NOISE = 1.2e-4


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (38.0, "38"),
        (-19, "−19"),
        (-0.0, "0"),
        (1 / 3, "0.3333"),
        (123456789, "123456789"),
        (2.5e12, "2.5e12"),
        (-1e-5, "−1e−5"),
        (np.nan, "NaN"),
        (-np.inf, "−∞"),
    ],
)
def test_numbers_are_written_as_a_person_would(value, text):
    assert number_text(value) == text


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_the_text_is_close_to_the_value(value):
    assert float(number_text(value).replace("−", "-")) == pytest.approx(value, rel=6e-3, abs=0)


def test_rounding_is_known():
    assert [is_exact(value) for value in (0.25, 123456, 1 / 3, 1234.5)] == [True, True, False, False]


def test_fractions_are_spelled_as_typed():
    assert spellings(["2/16", "-1/9"]) == {0.125: "2/16", -1 / 9: "−1/9"}


def test_noise_goes_and_real_decimals_stay():
    assert denoised([254.99998, -1e-6, 22.0625], PIXEL_NOISE).tolist() == [255, 0, 22.0625]


@given(st.floats(-255, 255))
def test_denoising_moves_no_value_further_than_the_noise(value):
    assert abs(denoised(value, PIXEL_NOISE) - value) <= PIXEL_NOISE


@pytest.mark.parametrize(
    ("display", "levels"),
    [("signed", [96, 128, 255]), ("clip", [0, 0, 255]), ("abs", [64, 0, 255]), ("stretch", [0, 51, 255])],
)
def test_displays(display, levels):
    values = np.array([-100.0, 0, 400])
    assert Colouring.fitting(values, display).levels(values).tolist() == pytest.approx(levels, abs=1)


@pytest.mark.parametrize("display", DISPLAY_TITLES)
def test_values_that_are_not_finite_do_not_set_the_scale(display):
    assert Colouring.fitting(np.array([1, 5, np.nan, np.inf]), display) == Colouring.fitting(np.array([1, 5]), display)


def test_a_dim_scan_is_stretched():
    values = np.array([2.0, 3.5])
    assert Colouring.for_input(values, is_image=True).levels(values).tolist() == [0, 255]


def test_nan_stands_out_from_zero():
    colours = Colouring("signed", -1, 1).colours(np.array([[[0, np.nan, 1]]]))[0]
    assert tuple(colours[1]) == NAN_COLOUR
    assert not (colours[[0, 2]] == NAN_COLOUR).all(axis=1).any()
