"""Kinks and ties go by the numbers that are shown. The same layer in whole numbers says what is true."""

import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal

import convscope
from convscope_core.document.document import Homework
from convscope_core.document.homework import homework_trace
from convscope_core.document.traces import backward_trace, nudge_trace
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool
from documents import document_of, stage_of

RAMP = document_of(np.tile(np.arange(10, 22, dtype=np.uint8), (3, 1)), [[0.1, -0.2, 0.1]] * 3, activation=Activation())
TIED = document_of([[0.3, 0.2, 0.1, 0.3, 0.2], [0, 0, 0, 0, 0]], [[1, 1, 1]], pool=Pool("max", (2, 3)))


def test_what_reads_zero_is_masked():
    trace = backward_trace(RAMP)
    assert not trace.stage("mask").partner.array.whole().any()
    assert trace.stage("bias").result.array.whole() == 0


def test_cells_that_read_the_same_tie():
    assert stage_of(TIED, "pool").explain(0, 0).winners(0) == [(0, 0), (0, 1), (0, 2)]


@pytest.mark.parametrize("pool", [Pool(), Pool("max", (3, 3), (1, 2), padding=((1, 1), (1, 1)), ceil_mode=True)])
@pytest.mark.parametrize("activation", [None, Activation(), Activation("leaky_relu")])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fractions_route_as_whole_numbers_do(pool, activation, dtype):
    x, kernel = np.random.default_rng(0).integers(0, 4, (2, 14, 13)), np.array([[1, -2, 1], [3, 0, -3]])
    z = convscope.conv2d(x, kernel, layout="chw")
    slopes = np.where(z > 0, 1, {None: 1, "relu": 0, "leaky_relu": Activation().slope}[activation and activation.kind])
    options = {"stride": pool.stride, "padding": pool.padding, "ceil_mode": pool.ceil_mode, "layout": "chw"}
    ones = np.ones_like(convscope.max_pool2d(z, pool.size, **options))
    routed = convscope.max_pool2d_backward(z * slopes, pool.size, ones, **options)
    trace = backward_trace(document_of((x / 10).astype(dtype), kernel / 9, activation=activation, pool=pool))
    unpool = trace.stage("unpool")
    assert_array_equal(unpool.result.array.whole(), routed)
    assert_array_equal(unpool.so_far(unpool.steps.last).array.whole(), routed)
    assert_allclose(trace.stage("bias").source.array.whole(), routed * slopes)


@pytest.mark.parametrize(("document", "corner"), [(RAMP, "kink"), (TIED, "tie")])
def test_a_nudge_blames_the_corner(document, corner):
    stage = nudge_trace(document).stage("weight")
    nudges = [stage.nudge(0, 0, column) for column in range(3)]
    assert {nudge.corner for nudge in nudges if not nudge.agrees} == {corner}


def marked(document, question, answer):
    return homework_trace(replace(document, homework=Homework(question, np.asarray(answer)))).diagnosis


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("question", ["unpool", "input", "kernel", "bias"])
def test_check_allows_the_side_that_rounding_took(question, dtype):
    x, kernel = np.random.default_rng(0).integers(0, 4, (21, 22)) / 10, np.array([[1, -2, 1], [3, 0, -3]]) / 9
    document = document_of(x, kernel, activation=Activation(), pool=Pool())
    x, kernel = x.astype(dtype), kernel.astype(dtype)
    z = convscope.conv2d(x, kernel)
    grad_a = convscope.max_pool2d_backward(np.maximum(z, 0), 2, np.ones((10, 10), dtype))
    answers = convscope.conv2d_backward(x, kernel, grad_a * (z > 0))._asdict() | {"unpool": grad_a}
    assert marked(document, question, answers[question]).correct
    assert not marked(document, question, 2 * answers[question]).correct


def test_check_allows_no_more_than_a_corner_can_give():
    assert [marked(RAMP, "bias", [total]).correct for total in (-1, 0, 7, 10, 11)] == [False, True, True, True, False]
    first_rows = {(1, 0, 0): True, (0, 1, 0): True, (0, 0, 1): True, (1, 1, 1): False, (0, 0, 0): False}
    assert {row: marked(TIED, "unpool", [row, (0, 0, 0)]).correct for row in first_rows} == first_rows
    assert marked(TIED, "unpool", np.ones((2, 3))).expected[0].tolist() == [1, 0, 0]


def test_an_exact_kink_has_one_right_side():
    assert not marked(document_of([[1, 2, 3]], [[1, -2, 1]], activation=Activation()), "bias", [1]).correct
