"""The numbers that a lecture shows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from convscope import avg_pool2d, conv2d, conv2d_backward, max_pool2d, max_pool2d_backward
from convscope_core.nn.graph import chain
from convscope_core.nn.network import Network
from convscope_core.ops.conv import Conv
from convscope_core.ops.geometry import Window
from convscope_core.ops.linear import Dense
from convscope_core.ops.pool import Pool
from oracles import noise


def matrix(text):
    return np.array([row.split() for row in text.split(";")], float)


HEART = matrix("1 20 20 20 1; 20 1 1 1 20; 20 1 1 1 20; 1 20 1 20 1; 1 1 20 1 1")
VERTICAL = matrix("1 0 -1; 1 0 -1; 1 0 -1")


def test_a_filter_has_far_fewer_weights_than_a_dense_layer():
    assert np.prod(Dense(1000).parameters((3, 1024, 1024))["weight"].shape) == 3_145_728_000
    assert Network((3, 1024, 1024), chain((Conv(1),))).parameter_count == 27 + 1


@pytest.mark.parametrize(
    ("kernel", "edges"), [(VERTICAL, "19 0 -19; 38 0 -38; 0 0 0"), (VERTICAL.T, "19 57 19; 0 -38 0; 0 -19 0")]
)
def test_edges_of_the_heart_which_a_flip_negates(kernel, edges):
    assert_array_equal(conv2d(HEART, kernel), matrix(edges))
    assert_array_equal(conv2d(HEART, kernel, flip=True), -matrix(edges))


def test_padding_uses_the_corners_more():
    plain, padded = (Window.over((5, 5), (3, 3), padding=((p, p), (p, p))) for p in (0, 1))
    plain, padded = (np.outer(window.rows.uses(), window.columns.uses()) for window in (plain, padded))
    assert (plain[0, 0], plain[2, 2], padded[0, 0]) == (1, 9, 4)


@pytest.mark.parametrize(("padding", "p"), [("valid", 0), (1, 1), ("same", 2), ("full", 4)])
@pytest.mark.parametrize("s", [1, 2, 3])
def test_the_size_formula(padding, p, s):
    shape = conv2d(noise(8, 13), noise(5, 5), padding=padding, stride=s).shape
    assert shape == tuple((n + 2 * p - 5) // s + 1 for n in (8, 13))


def test_stride_on_the_heart():
    assert_array_equal(conv2d(HEART, VERTICAL, stride=2), matrix("19 -19; 0 0"))


def test_three_partial_sums_and_a_bias_make_one_map():
    x, kernel = noise(3, 5, 6), noise(3, 3, 3)
    assert_allclose(conv2d(x, kernel, 7), sum(map(conv2d, x, kernel)) + 7)


def test_many_filters_make_one_map_each():
    kernels = np.stack([VERTICAL, VERTICAL.T])
    assert_array_equal(conv2d(HEART, kernels[:, None]), [conv2d(HEART, kernel) for kernel in kernels])


def test_pooling_halves_and_has_no_parameters():
    x = matrix("1 3 2 1; 2 9 1 1; 1 3 2 3; 5 6 1 2")
    assert_array_equal(max_pool2d(x, 2), matrix("9 2; 6 3"))
    assert_array_equal(avg_pool2d(x, 2), matrix("3.75 1.25; 3.75 2"))
    assert Network((1, 4, 4), chain((Pool(),))).parameter_count == 0


def test_gradient_descent_recovers_an_edge_detector():
    x, kernel = noise(12, 15), noise(3, 3)
    target = conv2d(x, VERTICAL)
    for _ in range(60):
        kernel -= 0.5 * conv2d_backward(x, kernel, (conv2d(x, kernel) - target) / target.size).kernel
    assert_allclose(kernel, VERTICAL, atol=1e-4)


def test_gradients_on_the_heart():
    gradients = conv2d_backward(HEART, VERTICAL, np.ones((3, 3)))
    assert gradients.bias == 9
    assert_array_equal(gradients.kernel, matrix("85 66 85; 66 47 66; 66 66 66"))
    assert_array_equal(gradients.input, np.outer([1, 2, 3, 2, 1], [1, 1, 0, -1, -1]))


def test_the_gradients_are_convolutions_themselves():
    x, kernel, upstream = noise(6, 8), noise(2, 3), noise(5, 6)
    gradients = conv2d_backward(x, kernel, upstream)
    assert_allclose(gradients.kernel, conv2d(x, upstream))
    assert_allclose(gradients.input, conv2d(upstream, kernel, padding="full", flip=True))


class TestWhatPeopleConfuse:
    def test_a_flip_turns_both_axes(self):
        assert_array_equal(conv2d([[1]], matrix("1 2; 3 4"), padding="full", flip=True), matrix("1 2; 3 4"))
        assert_array_equal(conv2d([[1]], matrix("1 2; 3 4"), padding="full"), matrix("4 3; 2 1"))

    @pytest.mark.parametrize(("padding", "result"), [("same-tf", "6 7"), ("same", "3 9"), ((0, 1), "3 9")])
    def test_same_with_stride_two(self, padding, result):
        assert_array_equal(conv2d([[1, 2, 3, 4]], [[1, 1, 1]], stride=2, padding=padding), matrix(result))

    def test_an_even_kernel_pads_after(self):
        assert_array_equal(conv2d([[1, 2, 3]], [[1, 1]], padding="same"), [[3, 5, 3]])

    @pytest.mark.parametrize(("mode", "result"), [("reflect", "3 2 1 2 3 2 1"), ("symmetric", "2 1 1 2 3 3 2")])
    def test_reflect(self, mode, result):
        assert_array_equal(conv2d([[1, 2, 3]], [[1]], padding=(0, 2), padding_mode=mode), matrix(result))

    def test_bytes_do_not_wrap_clip_or_truncate(self):
        heart = HEART.astype(np.uint8)
        assert conv2d(heart, VERTICAL.astype(np.int8))[0, 2] == -19
        assert_array_equal(conv2d(heart, [[100.25]]), HEART * 100.25)

    def test_max_pooling_pads_with_minus_infinity(self):
        assert_array_equal(max_pool2d([[-1, -2]], (1, 2), stride=1, padding=(0, 1)), [[-1, -1, -2]])

    @pytest.mark.parametrize(("count_include_pad", "mean"), [(True, 10 / 9), (False, 10 / 4)])
    def test_the_average_pooling_divisor(self, count_include_pad, mean):
        pooled = avg_pool2d([[1, 2], [3, 4]], 3, padding=1, count_include_pad=count_include_pad)
        assert pooled[0, 0] == pytest.approx(mean)

    def test_overhang_never_counts(self):
        assert_array_equal(avg_pool2d([range(7)], (1, 2), stride=3, ceil_mode=True), [[0.5, 3.5, 6]])

    def test_no_window_starts_beyond_the_input(self):
        assert max_pool2d([range(10)], 1, stride=2, ceil_mode=True).shape == (1, 5)

    def test_a_tie_goes_to_the_first_in_row_order(self):
        assert_array_equal(max_pool2d_backward([[0, 5], [5, 5]], 2, [[1]]), [[0, 1], [0, 0]])

    def test_a_strided_gradient_has_the_shape_of_x(self):
        gradients = conv2d_backward(np.ones((1, 6)), [[1, 2, 3]], [[1, 10]], stride=2)
        assert_array_equal(gradients.input, matrix("1 2 13 20 30 0"))
