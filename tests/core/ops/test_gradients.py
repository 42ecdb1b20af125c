"""Each backward pass against finite differences of its forward pass."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import convscope
from convscope import conv2d, conv2d_backward, conv_transpose2d, conv_transpose2d_backward
from convscope_core.kernels.activation_table import ACTIVATION_TITLES
from convscope_core.nn.functional import activate
from convscope_core.ops.activation import Activation
from oracles import activated, finite_differences, noise
from strategies import MODES, convolutions, poolings, transposed_convolutions


def assert_gradients(forward, backward, arguments):
    """Compare along a random direction, which a wrong cell anywhere spoils, at the cost of two passes an argument."""
    upstream = noise(*forward(*arguments).shape, seed=2)
    for index, (value, gradient) in enumerate(zip(arguments, backward(upstream), strict=True)):
        nudge = 1e-7 * noise(*value.shape, seed=3)
        above, below = (forward(*arguments[:index], value + d, *arguments[index + 1 :]) for d in (nudge, -nudge))
        assert gradient.shape == value.shape
        assert np.vdot(gradient, nudge) == pytest.approx(np.vdot(above - below, upstream) / 2, rel=1e-6, abs=1e-12)


def assert_conv_gradients(x, kernel, bias, **options):
    assert_gradients(
        lambda *arguments: conv2d(*arguments, **options),
        lambda upstream: conv2d_backward(x, kernel, upstream, bias=bias, **options),
        (x, kernel, bias),
    )


def assert_transposed_gradients(x, kernel, bias, **options):
    assert_gradients(
        lambda *arguments: conv_transpose2d(*arguments, **options),
        lambda upstream: conv_transpose2d_backward(x, kernel, upstream, **options),
        (x, kernel, bias),
    )


@given(convolutions(), st.booleans())
def test_convolution(case, flip):
    *arguments, options = case
    assert_conv_gradients(*arguments, flip=flip, **options)


@given(transposed_convolutions())
def test_transposed_convolution(case):
    *arguments, options = case
    assert_transposed_gradients(*arguments, **options)


@pytest.mark.parametrize("mode", MODES)
def test_convolution_over_many_bands(mode):
    options = {"stride": (2, 1), "padding": ((3, 1), (0, 2)), "padding_mode": mode}
    assert_conv_gradients(noise(2, 2, 151, 403), noise(3, 2, 3, 2), noise(3), **options)


@pytest.mark.parametrize("layout", ["chw", "hwc"])
@pytest.mark.parametrize("kernel_rank", [2, 3, 4])
@pytest.mark.parametrize("lead", [(), (3,), (2, 3), (17, 3)])
def test_every_rank_and_layout(lead, kernel_rank, layout):
    x, channels = noise(*lead, 5, 7), 3 if lead else 1
    x = np.moveaxis(x, -3, -1) if lead and layout == "hwc" else x
    kernel = noise(*(channels, channels, 2, 3)[-kernel_rank:])
    bias = noise(*kernel.shape[:-3])
    assert_conv_gradients(x, kernel, bias, stride=(1, 2), layout=layout)
    assert_transposed_gradients(x, kernel, bias, stride=(1, 2), layout=layout)


def test_a_bias_for_each_filtered_channel():
    assert_conv_gradients(noise(3, 5, 7), noise(2, 3), noise(3))


@given(convolutions(), st.sampled_from([np.uint8, np.float32]))
def test_float32_gradients_follow_float64(case, dtype):
    x, kernel, _, options = case
    x = np.round(abs(x) * 3)
    upstream = noise(*conv2d(x, kernel, **options).shape)
    narrow, wide = (conv2d_backward(values, kernel, upstream, **options) for values in (x.astype(dtype), x))
    for actual, expected in zip(narrow, wide, strict=True):
        assert_allclose(actual, expected.astype(np.float32), atol=1e-3, strict=True)


@pytest.mark.parametrize(
    ("name", "extra"), [("max_pool2d", {}), ("avg_pool2d", {}), ("avg_pool2d", {"count_include_pad": False})]
)
@given(case=poolings(), layout=st.sampled_from(["chw", "hwc"]))
def test_pooling(name, extra, case, layout):
    x, size, options = case
    x, options = np.moveaxis(x, 1, -1) if layout == "hwc" else x, {**options, **extra, "layout": layout}
    forward, backward = getattr(convscope, name), getattr(convscope, f"{name}_backward")
    assert_gradients(lambda x: forward(x, size, **options), lambda g: [backward(x, size, g, **options)], (x,))


@pytest.mark.parametrize("kind", ACTIVATION_TITLES)
def test_activations(kind):
    layer, x, upstream = Activation(kind, slope=0.2), 4 * noise(3, 7), noise(3, 7, seed=1)
    values = activated(kind, x, 0.2)
    assert_allclose(activate(layer, x.copy()), values)
    expected = finite_differences(lambda: np.vdot(activate(layer, x.copy()), upstream), x)
    assert_allclose(upstream * layer.slopes(values if layer.function.derives_from_output else x), expected, atol=1e-7)
