"""What the array functions accept, and how they refuse the rest."""

import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import convscope
from convscope import InputError, conv2d, conv2d_backward, conv_transpose2d, max_pool2d, max_pool2d_backward
from oracles import noise

X, KERNEL = noise(4, 5, 7), noise(2, 4, 3, 3)
VALID = {
    "conv2d": [(2, 6, 8), (2, 2, 3, 3), (2,)],
    "conv2d_backward": [(2, 6, 8), (2, 2, 3, 3), (2, 4, 6)],
    "conv_transpose2d": [(2, 6, 8), (2, 2, 3, 3), (2,)],
    "conv_transpose2d_backward": [(2, 6, 8), (2, 2, 3, 3), (2, 8, 10)],
    "max_pool2d": [(2, 6, 8), 2],
    "avg_pool2d": [(2, 6, 8), 2],
    "max_pool2d_backward": [(2, 6, 8), 2, (2, 3, 4)],
    "avg_pool2d_backward": [(2, 6, 8), 2, (2, 3, 4)],
}


class Tensor:
    """Like a tensor that needs a gradient, it gives its values only once detached."""

    def __init__(self, values):
        self.detach = lambda: values


def read_only(values):
    return np.broadcast_to(values, values.shape)


def strided(values):
    return np.repeat(values[..., ::-1], 2, axis=-1)[..., ::-2]


def call(name, convert):
    arguments = [convert(noise(*shape)) if isinstance(shape, tuple) else shape for shape in VALID[name]]
    result = getattr(convscope, name)(*arguments)
    return arguments, result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("name", VALID)
@pytest.mark.parametrize("convert", [read_only, strided, np.asfortranarray, np.ndarray.tolist, Tensor])
def test_any_kind_of_array_gives_the_same_result(name, convert):
    for actual, expected in zip(call(name, convert)[1], call(name, np.array)[1], strict=True):
        assert_allclose(actual, expected, rtol=1e-12, strict=True)


@pytest.mark.parametrize("name", VALID)
def test_arguments_are_neither_changed_nor_shared(name):
    arguments, results = call(name, np.array)
    for argument, shape in zip(arguments, VALID[name], strict=True):
        if isinstance(shape, tuple):
            assert_array_equal(argument, noise(*shape))
            assert not any(np.shares_memory(argument, result) for result in results)


@pytest.mark.parametrize("padding", [np.int64(1), [1], (1, 1), np.ones((2, 2), int), (1, (1, 1)), "same"])
def test_ways_to_write_padding(padding):
    assert_array_equal(conv2d(X, KERNEL, padding=padding), conv2d(X, KERNEL, padding=1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": None}, "x must hold real numbers, not None"),
        ({"x": "photo.png"}, "not text"),
        ({"x": X * 1j}, "not complex"),
        ({"x": [[1, 2], [3]]}, "rows differ in length"),
        ({"x": np.empty((0, 3))}, "x is empty"),
        ({"x": [1, 2, 3]}, r"x must be \(H, W\)"),
        ({"x": noise(3, 9, 4)}, 'x has 3. If its channels are last, pass layout="hwc"'),
        ({"x": noise(3, 5, 7)}, "for 4 channels, but x has 3"),
        ({"x": noise(4, 2, 7)}, "3 × 3 kernel does not fit the 2 × 7 input"),
        ({"kernel": [1, 2, 1]}, "For one row"),
        ({"kernel": np.ones((1, 64)), "padding": 40}, "limit is 63 × 63"),
        ({"bias": [1, 2, 3]}, "one for each of the 2 maps"),
        ({"stride": 0}, "stride must be from 1"),
        ({"stride": 1.5}, "stride must be a whole number"),
        ({"stride": (1, 2, 3)}, "stride must be a whole number"),
        ({"stride": 10**30}, "stride must be from 1"),
        ({"dilation": 3}, "dilated to 7 × 7"),
        ({"padding": -1}, "padding must be from 0"),
        ({"padding": (1, 1, 1, 1)}, "top, bottom"),
        ({"padding": "half"}, "valid, same, same-tf, full"),
        ({"padding_mode": "wrap"}, "zeros, reflect, symmetric, replicate, circular"),
        ({"groups": 0}, "groups must be from 1"),
        ({"groups": (1, 2)}, "groups must be a whole number"),
        ({"groups": 2, "kernel": noise(3, 3)}, "4-D kernel"),
        ({"groups": 2, "kernel": noise(3, 2, 3, 3)}, "2 groups do not divide"),
        ({"layout": "nhwc"}, "layout must be"),
    ],
)
def test_a_bad_convolution_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        conv2d(**{"x": X, "kernel": KERNEL, **change})


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (partial(conv2d_backward, X, KERNEL, noise(2, 5, 3)), r"output's shape, \(2, 3, 5\)"),
        (partial(conv_transpose2d, X, KERNEL), "for 2 channels, but x has 4"),
        (partial(conv_transpose2d, X, [[1]], stride=2, output_padding=2), "smaller than the stride"),
        (partial(conv_transpose2d, X, [[1]], padding=3), "leaves nothing"),
        (partial(max_pool2d, X, 0), "pooling size must be from 1"),
        (partial(max_pool2d, X, 6), "pooling window does not fit"),
        (partial(max_pool2d, X, 2, padding=2), "nothing but padding"),
        (partial(max_pool2d_backward, X, 2, None), "grad_output must hold real numbers"),
    ],
)
def test_the_other_functions_name_theirs(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


HUGE = np.broadcast_to(np.float32(1), (40_000, 40_000))


@pytest.mark.parametrize(
    "attempt",
    [
        partial(conv2d, HUGE, [[1]]),
        partial(conv2d, X, KERNEL, padding=1_000_000),
        partial(conv2d_backward, HUGE, [[1]], HUGE),
        partial(conv_transpose2d, X, [[1]], stride=100_000),
        partial(max_pool2d, HUGE, 2),
        partial(max_pool2d, X, 100_000, stride=1, padding=99_999),
    ],
)
def test_too_much_is_refused_before_it_is_allocated(attempt):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit is 4 GB"):
            attempt()
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_the_python_interface_loads_no_qt():
    script = "import sys; from convscope import *; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "convscope_core.nn.functional" in modules
    assert not {"PySide6", "pyqtgraph"} & set(modules)
