"""What is shown of a cell depends on its own terms alone."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from convscope_core.document.backprop_edits import with_backprop
from convscope_core.document.traces import backward_trace
from convscope_core.explain.arrangements import warmed
from convscope_core.explain.backward.values import BackwardPass
from convscope_core.explain.breakpoints import Breakpoints, next_stop
from convscope_core.explain.colouring import Colouring, picture
from convscope_core.explain.quiz import verdict
from convscope_core.explain.stepping import Position
from convscope_core.formats.grids import grid_text
from convscope_core.formats.worked_example import worked_example
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool
from convscope_core.util.estimates import Estimate
from documents import document_of, stage_of

THOUSANDTHS = np.random.default_rng(0).integers(1, 400, (8, 8))
SOBEL = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]])
NO_DATA = pytest.mark.parametrize("no_data", [-9999, np.finfo(np.float32).min, 1e20])


def raster(no_data):
    values = (THOUSANDTHS / 1000).astype(np.float32)
    values[0, 0] = no_data
    return values


def shown(grid):
    return grid.array.estimate(*map(range, grid.array.shape[1:])).shown[0]


def test_a_float32_has_the_fewest_digits_that_read_back_equal():
    values = np.random.default_rng(0).integers(0, 2**32, 50_000, np.uint32).view(np.float32)
    values = values[np.isfinite(values)]
    assert_array_equal(Estimate.of(values).shown.astype(np.float32), values)
    values = values[(np.abs(values) < 2**24) | (np.abs(values) > 1e16)]
    assert_array_equal(Estimate.of(values).shown, values.astype(str).astype(float))


@given(st.floats(allow_nan=False))
def test_a_float64_is_shown_as_given(value):
    assert Estimate.of(np.array([value])).shown == value


@NO_DATA
def test_a_no_data_cell_costs_the_others_no_digits(no_data):
    stage = stage_of(document_of(raster(no_data), SOBEL))
    expected = signal.correlate2d(THOUSANDTHS, SOBEL, "valid") / 1000
    assert_array_equal(shown(stage.source).ravel()[1:], THOUSANDTHS.ravel()[1:] / 1000)
    assert_array_equal(shown(stage.result).ravel()[1:], expected.ravel()[1:])
    assert_array_equal(stage.explain(0, 0).terms.shown.ravel()[1:], (THOUSANDTHS[:3, :3] * SOBEL).ravel()[1:] / 1000)
    assert grid_text(stage.result, "csv").splitlines()[1] == ",".join(f"{value:g}" for value in expected[1])
    assert verdict(stage, "value", Position(1, 1, 0), None, str(expected[1, 1])).startswith("✓")
    assert f"= {expected[1, 1]:g}$" in worked_example(stage, 1, 1, "Raster")


def test_a_maximum_is_as_fine_as_its_winner():
    document = document_of(raster(-3e38), [[3]], activation=Activation(), pool=Pool())
    assert shown(stage_of(document, "pool").result)[0, 0] == 3 * THOUSANDTHS[:2, :2].ravel()[1:].max() / 1000


@NO_DATA
def test_a_breakpoint_sees_small_values_beside_a_huge_one(no_data):
    values = np.array([[0.1, no_data, 0.3, 0.1], [0.1, 0.1, 0.064, 0.1]], np.float32)
    stage = stage_of(document_of(values, [[3]]))
    assert next_stop(stage, Breakpoints(condition="below", threshold=0.3), (0, 1), True) == (1, 2)
    assert next_stop(stage, Breakpoints(condition="above", threshold=0.3), (0, 2), True) is None


@NO_DATA
def test_gradients_keep_their_digits(no_data):
    document = with_backprop(document_of(raster(no_data), [[2]]), upstream="target")
    trace = backward_trace(document)
    assert_array_equal(shown(trace.stage("loss").result).ravel()[1:], 2 * THOUSANDTHS.ravel()[1:] / 1000)
    so_far = trace.stage("scatter").so_far(Position(0, 3, 0))
    assert shown(so_far)[0, 1:5].tolist() == [*(4 * THOUSANDTHS[0, 1:4] / 1000), 0]


def test_what_cancels_reads_zero():
    ramp = (np.arange(64).reshape(8, 8) / 255).astype(np.float32)
    result = stage_of(document_of(ramp, np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]]) / 3)).result
    assert not shown(result).any()
    assert result.colouring() == Colouring("signed", -1, 1)


def test_a_blur_that_was_saved_as_float32_keeps_a_flat_picture():
    kernel = np.random.default_rng(1).random((7, 7), np.float32)
    assert shown(stage_of(document_of(np.full((7, 7), 255, np.uint8), kernel / kernel.sum())).result) == 255


def test_quarters_survive_a_large_offset():
    assert shown(stage_of(document_of(np.float32([[1e6 + 0.75, 1e6]]), [[1, -1]])).result) == 0.75


def test_the_parts_of_a_photos_kernel_gradient_add_up():
    photo = np.random.default_rng(0).integers(0, 256, (3, 400, 400), np.uint8)
    cell = backward_trace(document_of(photo, SOBEL)).stage("kernel").explain(0, 1)
    parts = photo[:, :398, 1:399].sum(axis=(1, 2))
    assert (cell.partial_sums.tolist(), cell.result.tolist()) == (parts.tolist(), [parts.sum()])


def test_a_long_sum_of_fractions_is_right_to_its_last_shown_digit():
    values, weight = np.random.default_rng(0).integers(0, 256, (63, 63), np.uint8), Fraction(1, 63 * 63)
    result = shown(stage_of(document_of(values, np.full((63, 63), float(weight)))).result)
    assert math.isclose(result.item(), int(values.sum()) * weight, rel_tol=1e-12)


@NO_DATA
@pytest.mark.parametrize("display", ["signed", "abs", "stretch"])
def test_an_outlier_leaves_the_others_their_colours(no_data, display):
    stage = stage_of(document_of(raster(no_data), SOBEL))
    for grid in (stage.source, stage.result):
        colouring = grid.colouring(display)
        assert np.ptp(colouring.levels(grid.array.whole()[0, 1:])) > 100
        assert colouring.saturates


@pytest.mark.parametrize("no_data", [-9999, -32768, 3.4e38])
@pytest.mark.parametrize("masked", [np.s_[20, 20], np.s_[:40]])
def test_what_reads_no_data_sets_no_scale(no_data, masked):
    heights = np.random.default_rng(0).uniform(1000, 3000, (60, 60)).astype(np.float32)
    holed = heights.astype(np.float64)
    heights[masked], holed[masked] = no_data, np.nan
    edges = signal.correlate2d(holed, SOBEL, "valid")
    pooled = np.maximum(edges, 0).reshape(29, 2, 29, 2).mean(axis=(1, 3))
    document = document_of(heights, SOBEL, activation=Activation(), pool=Pool("avg"))
    loss = backward_trace(with_backprop(document, upstream="target")).stage("loss")
    assert stage_of(document).source.colouring().high == np.nanmax(holed)
    for grid, expected in ((stage_of(document).result, edges), (stage_of(document, "pool").result, pooled)):
        assert_allclose(grid.array.scale_range, (np.nanmin(expected), np.nanmax(expected)), rtol=1e-5)
    assert loss.result.array.scale_range[1] == pytest.approx(np.nanmax(pooled))


@pytest.mark.parametrize("bright", [np.s_[10:30, 10:30], np.s_[20, 20], np.s_[::9, ::7]])
@pytest.mark.parametrize(("dtype", "level"), [(np.uint8, 200), (np.uint16, 65535), (np.float32, 1e6), (np.int16, -900)])
def test_high_contrast_is_not_taken_for_no_data(bright, dtype, level):
    values = np.random.default_rng(0).integers(0, 3, (40, 40)).astype(dtype)
    values[bright] = level
    edges = signal.correlate2d(values.astype(float), SOBEL, "valid")
    stage = stage_of(document_of(values, SOBEL))
    assert stage.result.colouring() == Colouring("signed", -np.abs(edges).max(), np.abs(edges).max())
    assert not stage.source.colouring().saturates
    assert_allclose(picture(values, "stretch"), np.interp(values, (values.min(), values.max()), (0, 255)), atol=0.51)


@pytest.mark.parametrize("values", [np.pad([[9999.0]], 3), np.int16([[-32768, -20000, 30000]]), [[1e18, 1e19, 1e21]]])
def test_a_markers_value_may_be_data(values):
    assert stage_of(document_of(values, [[1]])).result.array.scale_range == (np.min(values), np.max(values))


@pytest.mark.parametrize(("offset", "step"), [(101325, 0.01), (1e6, 0.1), (1e7, 1)])
def test_a_float32_kernel_keeps_steps_on_an_offset(offset, step):
    document = document_of(offset + step * np.array([[0, 0, 1, 1, 0]] * 3), np.float32(SOBEL / 10))
    output = backward_trace(with_backprop(document, upstream="target")).stage("loss").source
    for grid in (stage_of(document).result, output):
        assert_allclose(shown(grid), step * np.array([[-0.4, -0.4, 0.4]]), rtol=1e-6)


def test_a_stages_noise_is_built_when_it_is_warmed():
    document = document_of(THOUSANDTHS / 10, SOBEL / 10, activation=Activation(), pool=Pool())
    with patch.object(BackwardPass, "carried_back", autospec=True, side_effect=BackwardPass.carried_back) as spreading:
        trace = warmed(backward_trace(document), "kernel")
        assert spreading.call_count == 0
        warmed(trace, "turned")
        assert spreading.call_count == 1
        shown(trace.stage("turned").result)
        assert spreading.call_count == 1


def test_a_number_is_shown_while_a_worker_is_busy_with_others():
    started, painted = threading.Event(), threading.Event()

    class Slow:
        def __array__(self, dtype=None, copy=None):
            started.set()
            assert painted.wait(10)
            return np.zeros(1)

    with ThreadPoolExecutor() as pool:
        strip = pool.submit(lambda: Estimate(Slow(), np.zeros(1)).shown)
        started.wait()
        assert Estimate.of(np.ones(1)).shown == 1
        painted.set()
        assert strip.result() == 0


@NO_DATA
@pytest.mark.parametrize("kernel", [SOBEL, np.array([[0.1, -0.3, 0.2], [0, 1, 0], [1, 0, -1]])])
def test_markers_that_cancel_leave_the_data_beside_them(no_data, kernel):
    values, expected = raster(no_data), THOUSANDTHS / 1000
    values[0], expected[0] = no_data, 0
    expected = signal.correlate2d(expected, kernel, "valid")
    assert_allclose(shown(stage_of(document_of(values, kernel)).result), expected, atol=1e-12)


def test_whole_float32_numbers_are_exact_for_as_far_as_float32_counts():
    values = np.float32([[10_000_000, 10_000_001, 10_000_003]])
    assert shown(stage_of(document_of(values, [[-0.25, 0.25]])).result).tolist() == [[0.25, 0.5]]
