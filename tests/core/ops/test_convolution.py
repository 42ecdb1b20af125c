import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

import oracles
from convscope import conv2d, conv2d_backward, conv_transpose2d
from convscope_core.ops.conv_schedule import BAND_BYTES, WORTH_SPLITTING
from oracles import noise
from strategies import MODES, convolutions, pairs, transposed_convolutions

SCIPY_MODES = dict(zip(MODES, ("constant", "mirror", "reflect", "nearest", "wrap"), strict=True))
FLOATS = st.sampled_from([np.float32, np.float64])


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, rtol=0, atol=1e-4 if actual.dtype == np.float32 else 1e-11)


@given(convolutions(), FLOATS, st.booleans())
def test_agrees_with_a_naive_loop(case, dtype, flip):
    x, kernel, bias, options = case
    expected = oracles.conv2d(x, kernel[..., ::-1, ::-1] if flip else kernel, bias, **options)
    assert_close(conv2d(x.astype(dtype), kernel, bias, flip=flip, **options), expected)


@given(convolutions(modes=["zeros"]))
def test_agrees_with_onnx_runtime(case):
    x, kernel, bias, options = case
    expected = oracles.onnx_runtime(
        "Conv", x, kernel, bias,
        strides=options["stride"], padding=options["padding"], dilations=options["dilation"], group=options["groups"],
    )  # fmt: skip
    assert_close(conv2d(x.astype(np.float32), kernel, bias, **options), expected)


@given(pairs(1, 9), pairs(1, 5), pairs(1, 3))
def test_same_tf_is_same_upper_in_onnx(plane, size, stride):
    # ONNX Runtime may crop where the stride outruns the kernel.
    assume(stride[0] <= size[0] and stride[1] <= size[1])
    x, kernel = noise(1, 2, *plane).astype(np.float32), noise(3, 2, *size)
    expected = oracles.onnx_runtime("Conv", x, kernel, strides=stride, auto_pad="SAME_UPPER")
    assert_close(conv2d(x, kernel, stride=stride, padding="same-tf"), expected)


@given(pairs(5, 12), pairs(1, 5), st.sampled_from(["valid", "full"]))
def test_agrees_with_scipy_signal(plane, size, padding):
    x, kernel = noise(*plane), noise(*size, seed=1)
    assert_close(conv2d(x, kernel, padding=padding), signal.correlate2d(x, kernel, padding))
    assert_close(conv2d(x, kernel, padding=padding, flip=True), signal.convolve2d(x, kernel, padding))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_photo_of_many_bands_agrees_with_scipy(mode, dtype):
    x, kernel = np.random.default_rng(0).integers(0, 256, (2, 1801, 1777)), np.arange(15).reshape(5, 3) - 4
    assert x[0].size * 4 > 3 * BAND_BYTES
    assert x[0, 4:, 64:].size > WORTH_SPLITTING
    expected = ndimage.correlate(x, kernel[None], mode=SCIPY_MODES[mode])
    options = {"padding": "same", "padding_mode": mode}
    assert_array_equal(conv2d(x.astype(dtype), kernel, **options), expected)
    assert_array_equal(conv2d(x.astype(dtype), kernel, stride=(2, 3), **options), expected[:, ::2, ::3])


@given(pairs(1, 5), pairs(0, 11), pairs(0, 11), st.sampled_from(MODES))
def test_padding_is_numpys_even_when_wider_than_the_input(plane, rows, columns, mode):
    x = noise(*plane)
    expected = oracles.pad(x, (rows, columns), mode)
    assert_array_equal(conv2d(x, [[1]], padding=(rows, columns), padding_mode=mode), expected)


@pytest.mark.parametrize("filters", range(1, 14))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_tile_of_filters_on_rows_around_the_vector_widths(filters, dtype):
    kernel, bias = noise(filters, 2, 2, 1), noise(filters)
    for width in (1, 7, 8, 9, 16, 31, 32, 33, 63, 64, 65, 150):
        x = noise(1, 2, 3, width)
        assert_close(conv2d(x.astype(dtype), kernel, bias), oracles.conv2d(x, kernel, bias))


@pytest.mark.parametrize("layout", ["chw", "hwc"])
@pytest.mark.parametrize("kernel_rank", [2, 3, 4])
@pytest.mark.parametrize("lead", [(), (1,), (3,), (17,), (1, 3), (6, 3), (17, 2)])
def test_every_rank_and_layout(lead, kernel_rank, layout):
    batch, channels = lead[:-1], lead[-1] if lead else 1
    x, kernel = noise(*lead, 5, 7), noise(*(4, channels, 2, 3)[-kernel_rank:])
    weights, groups, result_lead = {
        2: (np.broadcast_to(kernel, (channels, 1, 2, 3)) if kernel_rank == 2 else None, channels, lead),
        3: (kernel[None], 1, batch),
        4: (kernel, 1, (*batch, 4)),
    }[kernel_rank]
    bias = noise(len(weights))
    expected = oracles.conv2d(x.reshape(-1, channels, 5, 7), weights, bias, groups=groups).reshape(*result_lead, 4, 5)
    if layout == "hwc":
        x = np.moveaxis(x, -3, -1) if lead else x
        expected = np.moveaxis(expected, -3, -1) if result_lead != batch else expected
    assert_close(conv2d(x, kernel, bias, layout=layout), expected)


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        *((dtype, np.float32) for dtype in ("u1", "i1", "u2", "i2", "f4", ">u2", ">f4")),
        *((dtype, np.float64) for dtype in ("?", "u4", "i4", "i8", "f2", "f8", ">f8")),
    ],
)
@pytest.mark.parametrize("batch", [1, 16])
def test_the_precision_follows_the_input(dtype, result, batch):
    x, kernel = np.round(abs(noise(batch, 1, 4, 6)) * 20).astype(dtype), np.array([[[[300, -0.5], [2, -700]]]])
    assert_array_equal(conv2d(x, kernel), oracles.conv2d(x, kernel).astype(result), strict=True)


@given(convolutions(filters=3), st.sampled_from([np.nan, np.inf]), st.integers(0, 10**6))
def test_a_bad_value_stays_in_its_windows(case, bad, where):
    x, kernel, bias, options = case
    x.flat[where % x.size] = bad
    with np.errstate(invalid="ignore"):
        expected = oracles.conv2d(x, kernel, bias, **options)
    assert_close(conv2d(x, kernel, bias, **options), expected)


@pytest.mark.parametrize("batch", [1, 17])
def test_a_bad_gradient_stays_in_its_window(batch):
    x, upstream = noise(batch, 1, 6, 9), np.ones((batch, 1, 3, 4))
    upstream[-1, 0, 1, 2] = np.nan
    expected = np.zeros(x.shape, bool)
    expected[-1, 0, 2:4, 4:7] = True
    assert_array_equal(np.isnan(conv2d_backward(x, noise(2, 3), upstream, stride=2).input), expected)


@given(transposed_convolutions(), FLOATS)
def test_transposed_agrees_with_a_naive_loop(case, dtype):
    x, kernel, bias, options = case
    expected = oracles.conv_transpose2d(x, kernel, **options) + bias[:, None, None]
    assert_close(conv_transpose2d(x.astype(dtype), kernel, bias, **options), expected)


@given(transposed_convolutions())
def test_transposed_agrees_with_onnx_runtime(case):
    x, kernel, bias, options = case
    # ONNX Runtime refuses output padding that only the dilation allows.
    assume(np.less(options["output_padding"], options["stride"]).all())
    expected = oracles.onnx_runtime(
        "ConvTranspose", x, kernel, bias, output_padding=options["output_padding"],
        strides=options["stride"], padding=options["padding"], dilations=options["dilation"], group=options["groups"],
    )  # fmt: skip
    assert_close(conv_transpose2d(x.astype(np.float32), kernel, bias, **options), expected)


def test_transposed_with_kernels_of_lower_rank():
    x, kernels = noise(3, 4, 6), noise(3, 2, 3)
    assert_close(conv_transpose2d(x, kernels[0]), signal.convolve(x, kernels[:1]))
    assert_close(conv_transpose2d(x, kernels, 2), sum(map(signal.convolve, x, kernels)) + 2)
