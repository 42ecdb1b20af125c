import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import oracles
from convscope import avg_pool2d, avg_pool2d_backward, max_pool2d, max_pool2d_backward
from oracles import noise
from strategies import poolings


def onnx_pool(operator, x, size, options, **attributes):
    return oracles.onnx_runtime(
        operator, x, kernel_shape=size, strides=options["stride"], padding=options["padding"],
        dilations=options["dilation"], ceil_mode=options["ceil_mode"], **attributes,
    )  # fmt: skip


@given(poolings())
def test_max_agrees_with_a_naive_loop_and_onnx_runtime(case):
    x, size, options = case
    assert_array_equal(max_pool2d(x, size, **options), oracles.pool2d("max", x, size, **options), strict=True)
    expected = onnx_pool("MaxPool", x, size, options)
    assert_array_equal(max_pool2d(x.astype(np.float32), size, **options), expected, strict=True)


@given(poolings(), st.booleans())
def test_average_agrees_with_a_naive_loop_and_onnx_runtime(case, count_include_pad):
    x, size, options = case
    pooled = avg_pool2d(x, size, count_include_pad=count_include_pad, **options)
    assert_allclose(pooled, oracles.pool2d("avg", x, size, count_include_pad=count_include_pad, **options), atol=1e-12)
    assert_allclose(pooled, onnx_pool("AveragePool", x, size, options, count_include_pad=count_include_pad), atol=1e-5)


@pytest.mark.parametrize(("kind", "pool"), [("max", max_pool2d), ("avg", avg_pool2d)])
class TestBothKinds:
    @pytest.mark.parametrize("lead", [(), (3,), (17, 2)])
    def test_every_rank_and_the_default_stride(self, kind, pool, lead):
        x = noise(*lead, 7, 10)
        assert_allclose(pool(x, (2, 3)), oracles.pool2d(kind, x, (2, 3), stride=(2, 3)), strict=True)

    def test_channels_last_bytes(self, kind, pool):
        x = np.random.default_rng(0).integers(200, 256, (3, 6, 8), np.uint8)
        expected = oracles.pool2d(kind, x, (2, 2), stride=(2, 2)).astype(np.float32)
        assert_array_equal(pool(x.transpose(1, 2, 0), 2, layout="hwc"), expected.transpose(1, 2, 0), strict=True)

    @pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
    @pytest.mark.parametrize("cell", [(2, 2), (2, 3), (3, 3)])
    def test_a_bad_value_stays_in_its_window(self, kind, pool, bad, cell):
        x = noise(6, 8)
        x[cell] = bad
        assert_allclose(pool(x, 2), oracles.pool2d(kind, x, (2, 2), stride=(2, 2)))


def test_padding_does_not_beat_minus_infinity():
    x = np.full((1, 2), -np.inf)
    assert_array_equal(max_pool2d(x, 2, padding=1), x)
    assert_array_equal(max_pool2d_backward(x, 2, [[3, 4]], padding=1), [[3, 4]])


def test_a_batch_large_enough_to_share_between_threads():
    x, upstream = noise(11, 160, 200), noise(11, 80, 100)
    largest = x.reshape(11, 80, 2, 100, 2).max(axis=(2, 4))
    spread, block = np.kron(upstream, np.ones((2, 2))), np.kron(largest, np.ones((2, 2)))
    assert_array_equal(max_pool2d(x, 2), largest)
    assert_array_equal(max_pool2d_backward(x, 2, upstream), spread * (x == block))
    assert_array_equal(avg_pool2d_backward(x, 2, upstream), spread / 4)
