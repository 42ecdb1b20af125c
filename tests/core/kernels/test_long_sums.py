"""Sums of many terms, and large pooling windows, against NumPy and SciPy in 64 bits."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import oracles
from convscope import avg_pool2d, avg_pool2d_backward, conv2d, conv2d_backward, max_pool2d, max_pool2d_backward
from convscope_core.kernels.command_buffer import CommandBuffer
from convscope_core.nn.executor import Executor
from convscope_core.nn.graph import INPUT, Graph, chain
from convscope_core.ops.pool import GlobalPool

LAST_BIT = 2e-7
ONE_BLOCK = 5e-6
"""What a few hundred equal float32 terms drift by."""
RANDOM = np.random.default_rng(0)


def flat(*shape, level=201.3):
    return np.full(shape, level, np.float32)


def test_the_mean_of_a_photo():
    assert avg_pool2d(np.full((3000, 4000), 201, np.uint8), (3000, 4000)).item() == 201


def test_the_gradient_of_a_large_overlapping_mean():
    gradient = avg_pool2d_backward(flat(150, 150), 63, flat(88, 88), stride=1)
    expected = signal.fftconvolve(flat(88, 88).astype(float), np.full((63, 63), 1 / 63**2))
    assert_allclose(gradient, expected, rtol=LAST_BIT)


def test_a_networks_global_mean_in_a_recording():
    shape, launch = (2, 200, 300), CommandBuffer(np.float32)
    executor = Executor(Graph(shape, chain([GlobalPool()])), {}, flat(1, *shape, 4), goes_back=True)
    means = executor.forward(launch)[0]
    gradient = executor.backward(flat(1, 2, 1, 1, 4, level=6), launch=launch)[INPUT]
    launch.replay()
    assert_array_equal(means, flat(2, 1, 1, 4))
    assert_allclose(gradient, 1e-4, rtol=LAST_BIT)


@pytest.mark.parametrize(
    "options",
    [{"stride": (1, 1)}, {"stride": (3, 2), "padding": ((3, 3), (2, 2)), "ceil_mode": True},
     {"stride": (2, 9), "dilation": (2, 1)}],
)  # fmt: skip
@pytest.mark.parametrize(("kind", "pool"), [("max", max_pool2d), ("avg", avg_pool2d)])
def test_large_windows_agree_with_a_naive_loop(kind, pool, options):
    x = oracles.noise(3, 21, 26)
    x[0, 9, 9], x[1, :12, :12] = np.nan, -np.inf
    assert_allclose(pool(x, (7, 8), **options), oracles.pool2d(kind, x, (7, 8), **options), atol=1e-14)


def test_a_tie_in_a_large_window_goes_to_the_first_cell_in_row_order():
    x, upstream = (RANDOM.random((30, 33)) < 0.04).astype(np.float32), RANDOM.integers(1, 9, (22, 24))
    down, across = np.divmod(sliding_window_view(x, (9, 10)).reshape(22, 24, -1).argmax(axis=2), 10)
    expected = np.zeros(x.shape)
    np.add.at(expected, (np.arange(22)[:, None] + down, np.arange(24) + across), upstream)
    assert_array_equal(max_pool2d_backward(x, (9, 10), upstream, stride=1), expected)


@pytest.mark.parametrize("shape", [(1, 17, 17), (1, 63, 63), (4, 17, 17)])
def test_large_kernels(shape):
    x, kernel = flat(shape[0], 70, 70), flat(*shape, level=0.1)
    result = conv2d(x, kernel, layout="chw")
    assert result.dtype == np.float32
    assert_allclose(result, float(x.flat[0]) * kernel.sum(dtype=float), rtol=LAST_BIT)


@pytest.mark.parametrize("groups", [1, 2])
def test_a_deep_kernel_drifts_no_more_than_a_short_one(groups):
    x, kernel = flat(2048 * groups, 4, 5), flat(2, 2048, 3, 3, level=0.1)
    exact = float(x.flat[0]) * kernel[0].sum(dtype=float)
    assert abs(np.cumsum(x.flat[0] * kernel[0].ravel())[-1] / exact - 1) > 10 * ONE_BLOCK
    assert_allclose(conv2d(x, kernel, groups=groups), exact, rtol=ONE_BLOCK)


def test_each_block_of_a_deep_kernel_meets_its_own_channels():
    x, kernel, bias = oracles.noise(2, 300, 5, 6), oracles.noise(6, 150, 3, 3), oracles.noise(6)
    windows = sliding_window_view(x, (3, 3), axis=(2, 3)).reshape(2, 2, 150, 3, 4, 3, 3)
    expected = np.einsum("ngcijkl,gfckl->ngfij", windows, kernel.reshape(2, 3, 150, 3, 3)).reshape(2, 6, 3, 4)
    assert_allclose(conv2d(x, kernel, bias, groups=2), expected + bias[:, None, None], atol=1e-11)


def test_the_kernel_gradient_of_many_small_images():
    x, upstream = flat(300, 1, 130, 130), flat(300, 1, 128, 128, level=0.1)
    kernel = conv2d_backward(x, np.ones((1, 1, 3, 3)), upstream).kernel
    assert_allclose(kernel, float(x.flat[0]) * upstream.sum(dtype=float), rtol=ONE_BLOCK)


@pytest.mark.parametrize(("filters", "side", "tolerance"), [(1, 63, LAST_BIT), (600, 3, 2 * ONE_BLOCK)])
def test_the_input_gradient_of_large_kernels_and_many_filters(filters, side, tolerance):
    x, kernel = flat(1, 2 * side - 1, 2 * side - 1), flat(filters, 1, side, side, level=0.1)
    gradient = conv2d_backward(x, kernel, flat(filters, side, side)).input
    assert_allclose(gradient[0, side - 1, side - 1], float(x.flat[0]) * kernel.sum(dtype=float), rtol=tolerance)


def test_the_kernel_and_bias_gradients_of_a_photo():
    upstream = flat(998, 3998, level=0.1)
    _, kernel, bias = conv2d_backward(np.full((1000, 4000), 201, np.uint8), np.ones((3, 3)), upstream)
    assert_allclose(kernel, 201 * upstream.sum(dtype=float), rtol=LAST_BIT)
    assert_allclose(bias, upstream.sum(dtype=float), rtol=LAST_BIT)
