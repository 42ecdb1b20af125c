"""One image through a real network's layer is cut into parts, bands and blocks. None of that may show in the result."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import oracles
from convscope import conv2d, conv2d_backward
from convscope_core.ops import conv_runners, conv_schedule
from oracles import noise
from strategies import convolutions


def forget_schedules():
    for remembered in (
        conv_schedule.forward_schedule,
        conv_schedule.kernel_gradient_schedule,
        conv_schedule.input_gradient_schedule,
    ):
        remembered.cache_clear()


@pytest.fixture(autouse=True, scope="module")
def finely_cut():
    """Cut even a small layer as a large one would be."""
    forget_schedules()
    with patch.multiple(conv_schedule, WORTH_SHARING=0, PART_WEIGHTS=30, BAND_BYTES=1500):
        yield
    forget_schedules()


def everything(x, kernel, bias, options, threads):
    with patch.object(conv_runners, "DEFAULT_THREADS", threads):
        y = conv2d(x, kernel, bias, layout="chw", **options)
        return y, *conv2d_backward(x, kernel, noise(*y.shape), layout="chw", **options)[:2]


def check(x, kernel, bias, options):
    y, grad_x, grad_kernel = everything(x, kernel, bias, options, threads=2)
    assert_allclose(y, oracles.conv2d(x, kernel, bias, **options), atol=1e-10)
    # A convolution is linear in each argument, so any direction tests a gradient against the oracle.
    upstream, other_x, other_kernel = noise(*y.shape), noise(*x.shape, seed=5), noise(*kernel.shape, seed=6)
    for gradient, direction, moved in (
        (grad_x, other_x, oracles.conv2d(other_x, kernel, **options)),
        (grad_kernel, other_kernel, oracles.conv2d(x, other_kernel, **options)),
    ):
        assert np.vdot(gradient, direction) == pytest.approx(np.vdot(upstream, moved), abs=1e-7)
    narrow = x.astype(np.float32)
    for alone, shared in zip(*(everything(narrow, kernel, bias, options, count) for count in (1, 3)), strict=True):
        assert_array_equal(alone, shared)


@settings(max_examples=40)
@given(convolutions(batches=(1, 2), filters=20))
def test_any_layer_is_right_and_the_same_on_any_number_of_threads(call):
    check(*call)


@pytest.mark.parametrize(
    ("channels", "filters", "plane", "size", "groups"),
    [
        (70, 14, (7, 9), 3, 1),
        (300, 270, (5, 8), 1, 1),
        (80, 14, (6, 7), 3, 2),
        (24, 24, (7, 7), 3, 24),
        (2, 7, (40, 33), 3, 1),
    ],
)
def test_layers_with_several_blocks_of_terms(channels, filters, plane, size, groups):
    options = {"padding": ((size // 2,) * 2,) * 2, "groups": groups}
    check(noise(1, channels, *plane), noise(filters, channels // groups, size, size), noise(filters), options)


def test_an_infinite_cell_reaches_only_the_outputs_and_weights_that_meet_it():
    x, kernel = noise(1, 1, 6, 6), np.ones((8, 1, 3, 3))
    x[0, 0, 2, 5] = np.inf
    assert_array_equal(np.isfinite(conv2d(x, kernel)), np.isfinite(oracles.conv2d(x, kernel)))
    gradient = conv2d_backward(x, kernel, np.ones((1, 8, 4, 4))).kernel
    assert_array_equal(np.isfinite(gradient[0, 0]), [[True, True, False]] * 3)


def test_a_large_kernel_on_many_small_maps_takes_little_memory():
    x, kernel = np.ones((1, 256, 11, 11), np.float32), np.ones((256, 1, 63, 63), np.float32)

    def gradients():
        return conv2d_backward(x, kernel, x, padding="same", groups=256)

    gradients()
    tracemalloc.start()
    try:
        gradients()
        assert tracemalloc.get_traced_memory()[1] < 30 * kernel.nbytes
    finally:
        tracemalloc.stop()
