import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import convscope
from convscope_core.document import edits
from convscope_core.document.traces import forward_trace, input_array, layer_output
from convscope_core.explain import lazy_arrays
from convscope_core.explain.stages import StageError
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool
from documents import document_of, documents, stage_of, totals, working_stages
from oracles import activated, noise

HEART = edits.first_document()


def convolved(document):
    x, kernel, sliding = document.source.values, document.bank.kernel, document.sliding
    groups = len(x) // len(kernel)
    kernel = np.repeat((kernel[:, ::-1, ::-1] if sliding.flip else kernel)[None], groups, axis=0)
    bias = np.repeat(document.bank.bias, groups)
    options = {"stride": sliding.stride, "padding": sliding.padding, "dilation": sliding.dilation, "groups": groups}
    if sliding.transposed:
        kernel = kernel.reshape(len(x), 1, *document.bank.size)
        return convscope.conv_transpose2d(x[None], kernel, bias, output_padding=sliding.output_padding, **options)[0]
    return convscope.conv2d(x[None], kernel, bias, padding_mode=sliding.padding_mode, **options)[0]


def by_array_functions(document):
    """Yield each stage's result."""
    z, activation, pool = convolved(document), document.activation, document.pool
    yield z
    a = activated(activation.kind, z, 0.1)
    yield a
    options = {"stride": pool.stride, "padding": pool.padding, "ceil_mode": pool.ceil_mode}
    if pool.kind == "max":
        yield convscope.max_pool2d(a[None], pool.size, **options)[0]
    else:
        yield convscope.avg_pool2d(a[None], pool.size, count_include_pad=pool.count_include_pad, **options)[0]


def draw_range(data, size, step):
    start = data.draw(st.integers(0, size - 1))
    return range(start - start % step, data.draw(st.integers(start + 1, size)), step)


@given(documents(), st.data())
def test_any_region_or_view_of_any_stage_equals_the_array_functions(document, data):
    for stage, whole in zip(working_stages(document), by_array_functions(document), strict=False):
        field, step = stage.result.array, data.draw(st.integers(1, 4))
        rows, columns = (draw_range(data, size, step) for size in field.shape[1:])
        expected = whole[:, rows.start : rows.stop : step, columns.start : columns.stop : step]
        assert field.shape == whole.shape
        for region in (field.read(rows, columns), field.view(rows, columns)):
            # The array function stamps a transposed convolution and adds its bias last, which rounds differently.
            if stage.key == "conv" and not document.sliding.transposed:
                np.testing.assert_array_equal(region, expected, strict=True)
            else:
                np.testing.assert_allclose(region, expected, atol=1e-3 if field.dtype == np.float32 else 1e-11)
        np.testing.assert_allclose(field.estimate(rows, columns).shown, expected, atol=1e-3)


@given(documents(), st.data())
def test_the_terms_of_any_cell_add_up_to_the_engines_value(document, data):
    for stage in working_stages(document):
        row, column = (data.draw(st.integers(0, size - 1)) for size in stage.window.output_shape)
        field = stage.result.array
        cell = stage.explain(row, column)
        np.testing.assert_allclose(totals(cell), cell.result, rtol=1e-6, atol=1e-5)
        np.testing.assert_allclose(cell.result, field.whole()[:, row, column], atol=1e-3)


@pytest.fixture(scope="module")
def large():
    values = noise(1, 900, 1100).astype(np.float32)
    return document_of(values, noise(3, 4), activation=Activation(), pool=Pool("avg", (2, 2), (1, 1)))


@pytest.mark.parametrize("step", [1, 2, 3])
def test_tiles_join_without_seams(large, step):
    for stage, whole in zip(working_stages(large), by_array_functions(large), strict=True):
        view = stage.result.array.view(range(120, 850, step), range(6, 1000, step))
        np.testing.assert_array_equal(view, whole[:, 120:850:step, 6:1000:step])


def test_the_cache_is_bounded(large, monkeypatch):
    monkeypatch.setattr(lazy_arrays, "CACHE_BYTES", 600_000)
    field = stage_of(large).result.array
    for corner in range(0, 800, 100):
        field.view(range(corner, corner + 90), range(1000))
        assert 0 < field.cached_bytes <= 600_000


def test_a_view_that_is_late_makes_progress_with_each_call(large):
    field = stage_of(large).result.array
    views = [field.view(range(300), range(300), deadline=0) for _ in range(4)]
    assert views[0] is None
    np.testing.assert_array_equal(views[-1], field.read(range(300), range(300)))


def test_editing_the_kernel_keeps_the_input(large):
    assert input_array(edits.rotated(large)) is input_array(large)


@pytest.mark.parametrize("side", [3, 5, 7, 11, 15, 31, 63])
def test_a_blurred_flat_picture_reads_as_it_was(side):
    for level in (255, 201, 77):
        flat = np.full((63, 63), level, np.uint8)
        field = stage_of(document_of(flat, np.full((side, side), 1 / side**2))).result.array
        assert field.cell(0, 0).shown == level


@pytest.mark.parametrize(("padding", "corner"), [("valid", 1), ("same", 4)])
def test_use_counts(padding, corner):
    uses = stage_of(edits.with_sliding(HEART, padding=padding)).uses.array.whole()[0]
    assert (uses[0, 0], uses[2, 2]) == (corner, 9)


def test_costs_of_a_colour_filter_beside_a_dense_layer():
    own, dense = stage_of(document_of(np.zeros((3, 1024, 1024), np.uint8), np.ones((3, 3, 3)))).costs
    assert own == (28, 27 * 1022**2)
    assert dense == ((3 * 1024**2 + 1) * 1022**2, 3 * 1024**2 * 1022**2)


def test_the_first_of_tied_cells_wins():
    stage = stage_of(replace(HEART, convolves=False, pool=Pool()), "pool")
    assert stage.explain(0, 0).winners(0) == [(0, 1), (1, 0)]


def test_the_padding_of_a_max_pool_never_wins():
    pool = Pool("max", (1, 2), (1, 1), ((0, 0), (1, 1)))
    stage = stage_of(document_of([[-1.0, -2.0]], [[1]], pool=pool), "pool")
    assert [totals(stage.explain(0, column))[0] for column in range(3)] == [-1, -1, -2]


def test_a_misfit_stops_the_stages_after_it():
    stages = forward_trace(replace(edits.resized(HEART, (7, 7)), pool=Pool())).stages
    assert [type(stage) for stage in stages] == [StageError, StageError]
    assert "at most 5 × 5, or padding of at least 1" in stages[1].message


def test_a_bank_is_sent_on_as_one_channel_for_each_filter():
    values = layer_output(edits.added_filter(HEART), "conv").values
    assert values[:, 0].tolist() == [[19, 0, -19], [19, 57, 19]]
