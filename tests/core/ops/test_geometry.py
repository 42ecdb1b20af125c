import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from convscope import InputError, conv2d, conv2d_backward
from convscope_core.explain.lazy_arrays import StoredArray
from convscope_core.nn.executor import run_part
from convscope_core.ops.conv import Conv
from convscope_core.ops.geometry import NO_PIXEL, Axis, Window
from oracles import NUMPY_MODES, noise
from strategies import MODES, convolutions


def axes(modes=MODES):
    small, sides = st.integers(1, 4), st.integers(0, 6)
    drawn = st.builds(Axis, st.integers(1, 12), small, small, small, sides, sides, st.sampled_from(modes))
    return drawn.filter(lambda axis: axis.outputs > 0)


def slide(axis, values, taps):
    """Convolve along one axis by its table alone. NO_PIXEL indexes the appended zero."""
    return np.append(values, 0)[axis.table()] @ taps


def gradients(axis, x, taps, upstream):
    options = {"stride": axis.stride, "dilation": axis.dilation, "padding_mode": axis.mode}
    return conv2d_backward([x], [taps], [upstream], padding=(0, (axis.before, axis.after)), **options)


@given(axes())
def test_the_table_is_numpys_sliding_window(axis):
    pixels = np.pad(np.arange(axis.size) - NO_PIXEL, (axis.before, axis.after), NUMPY_MODES[axis.mode]) + NO_PIXEL
    expected = np.lib.stride_tricks.sliding_window_view(pixels, axis.span)[:: axis.stride, :: axis.dilation]
    assert_array_equal(axis.table(), expected)
    assert axis.uses().tolist() == [(expected == pixel).sum() for pixel in range(axis.size)]


@given(axes(), st.integers(0, 3), st.integers(1, 3))
def test_phases_slide_with_stride_one(axis, first, step):
    outputs = range(first % axis.outputs, axis.outputs, step)
    runs, starts = axis.phases(outputs)
    assert_array_equal(np.concatenate(runs)[starts + np.arange(len(outputs))[:, None]], axis.landing(outputs))


@given(axes(["zeros"]))
def test_the_reversed_axis_gives_the_input_gradient(axis):
    x, taps, upstream = noise(axis.size), noise(axis.taps, seed=1), noise(axis.outputs, seed=2)
    assert_allclose(slide(axis.reversed(), upstream, taps[::-1]), gradients(axis, x, taps, upstream).input[0])


@given(axes())
def test_the_swapped_axis_gives_the_kernel_gradient(axis):
    x, taps, upstream = noise(axis.size), noise(axis.taps, seed=1), noise(axis.outputs, seed=2)
    assert_allclose(slide(axis.swapped(), x, upstream), gradients(axis, x, taps, upstream).kernel[0])


@given(axes())
def test_the_centre_of_a_window_is_nearest_to_its_output(axis):
    outputs = list(range(axis.outputs))
    assert [axis.nearest_output(axis.start(output) + axis.span / 2) for output in outputs] == outputs
    assert (axis.nearest_output(-99), axis.nearest_output(99)) == (0, outputs[-1])


def test_real_pixels_among_padding_and_inserted_zeros():
    axis = Axis(3, 1, before=1, after=2, spread=2)
    assert np.flatnonzero(axis.is_real(np.arange(axis.padded))).tolist() == [1, 3, 5]
    assert [axis.position(pixel) for pixel in range(3)] == [1, 3, 5]


@given(convolutions(batches=[1]), st.integers(0, 5), st.integers(1, 3))
def test_a_region_is_a_slice_of_the_whole(case, first, step):
    x, kernel, bias, options = case
    settings = (options[name] for name in ("stride", "padding", "dilation", "padding_mode"))
    window = Window.over(x.shape[2:], kernel.shape[2:], *settings)
    rows, columns = (range(first % count, count, step) for count in window.output_shape)
    expected = conv2d(x, kernel, bias, **options)[:, :, rows][..., columns]
    op, parameters = Conv(len(kernel), groups=options["groups"]), {"weight": kernel, "bias": bias}
    shape = (len(kernel), len(rows), len(columns))
    assert_allclose(run_part(op, [x[..., None]], parameters, window.part(rows, columns), shape)[..., 0], expected)
    (down, row_pixels), (across, column_pixels) = (
        window.rows.standalone_part(rows),
        window.columns.standalone_part(columns),
    )
    gathered = StoredArray(x[0]).take(row_pixels, column_pixels)[None, ..., None]
    assert_allclose(run_part(op, [gathered], parameters, Window(down, across), shape)[..., 0], expected)


def test_a_misfit_says_what_would_fit():
    with pytest.raises(InputError, match=r"at most 2 × 5, or padding of at least 2\."):
        Window.over((4, 9), (4, 3), dilation=(2, 2))
