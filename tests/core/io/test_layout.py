"""Files and functions find an array's channels by one rule."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate

from convscope import avg_pool2d, conv2d, conv2d_backward, conv_transpose2d, diagnose, load, max_pool2d
from convscope_core.document.from_call import project_for
from convscope_core.io.layout import layout_of
from convscope_core.util.errors import ChoiceNeeded
from oracles import noise

KERNEL = noise(3, 3)


def loaded(tmp_path, values, **options):
    np.save(tmp_path / "x.npy", values)
    return load(tmp_path / "x.npy", **options)


@pytest.mark.parametrize("shape", [(28, 28, 1), (20, 30, 1), (8, 9, 3), (8, 8, 4), (2, 28, 28, 1), (2, 20, 30, 3)])
def test_a_picture_is_channels_last_to_every_function(tmp_path, shape):
    x = noise(*shape)
    expected = correlate(x, KERNEL.reshape((1,) * (x.ndim - 3) + (3, 3, 1)), "valid")
    assert_allclose(conv2d(x, KERNEL), expected, atol=1e-12, strict=True)
    assert conv2d_backward(x, KERNEL, expected).input.shape == shape
    assert conv_transpose2d(expected, KERNEL, layout="hwc").shape == shape
    assert_array_equal(max_pool2d(x, 1, stride=2), x[..., ::2, ::2, :])
    assert diagnose(x, KERNEL, expected).correct
    assert "flipped" in diagnose(x, KERNEL[::-1, ::-1], expected).causes[0]
    first = x.reshape(-1, *shape[-3:])[:1]
    assert_array_equal(loaded(tmp_path, first), first[0].transpose(2, 0, 1))
    assert_array_equal(project_for(x, KERNEL).document.source.values, first[0].transpose(2, 0, 1))


@pytest.mark.parametrize(
    "shape",
    [
        (3, 3, 3),
        (2, 3, 4),
        (3, 9, 1),
        (32, 32, 32),
        (64, 30, 40),
        (2, 16, 4, 4),
        (2, 8, 3, 3),
        (2, 64, 1, 1),
        (8, 8, 6),
        (2, 5, 5, 12),
        (2, 32, 32, 16),
        (1, 128, 40, 10),
    ],
)
def test_pytorchs_shapes_are_channels_first_in_a_call(shape):
    x = noise(*shape)
    assert_array_equal(avg_pool2d(x, 1, stride=2), x[..., ::2, ::2])


@pytest.mark.parametrize(
    "shape",
    [
        (28, 28, 8),
        (7, 7, 64),
        (4, 4, 3),
        (16, 3, 4),
        (2, 16, 8, 4),
        (2, 8, 30, 1),
        (2, 6, 6, 3),
        (2, 16, 16, 4),
        (2, 28, 28, 8),
    ],
)
def test_where_both_fit_only_the_kernel_or_the_caller_decides(shape):
    x = noise(*shape)
    with pytest.raises(ChoiceNeeded, match=r"layout='chw' .* or layout='hwc'"):
        max_pool2d(x, 1)
    for axis in (-3, -1):
        assert_allclose(conv2d(x, np.ones((shape[axis], 1, 1))), x.sum(axis), atol=1e-12)
        assert_allclose(conv2d(x, np.ones((shape[axis], 1, 1, 1)), groups=shape[axis]), x)
        assert_allclose(conv_transpose2d(x, np.ones((shape[axis], 2, 1, 1))).mean(axis), x.sum(axis), atol=1e-12)


def test_a_kernel_can_say_that_a_picture_is_maps():
    x = noise(28, 28, 1)
    assert_allclose(conv2d(x, np.ones((28, 1, 1))), x.sum(axis=0), atol=1e-12)


@pytest.mark.parametrize("shape", [(3, 3, 3), (3, 9, 4), (16, 3, 3), (28, 28, 8)])
def test_a_file_in_doubt_is_asked_about(tmp_path, shape):
    values = noise(*shape)
    with pytest.raises(ChoiceNeeded) as caught:
        loaded(tmp_path, values)
    assert (caught.value.option, list(caught.value.choices)) == ("layout", ["chw", "hwc"])
    assert_array_equal(loaded(tmp_path, values, layout="hwc")[1], values[:, :, 1])
    assert_array_equal(loaded(tmp_path, values, layout="chw"), values)


def test_what_a_file_gives_unasked_a_call_reads_alike_before_and_after_loading():
    for shape in itertools.product([*range(1, 10), 16, 28, 100], repeat=3):
        try:
            layout = layout_of(shape)
        except ChoiceNeeded:
            continue
        assert layout_of(shape, in_call=True) == layout
        assert layout_of(shape if layout == "chw" else (shape[2], *shape[:2]), in_call=True) == "chw"
