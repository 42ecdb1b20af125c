"""A sum over channels, taken apart."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from numpy.testing import assert_allclose

import oracles
from convscope_core.document.document import Backprop
from convscope_core.document.traces import backward_trace, layer_output
from convscope_core.explain.arrangements import detailed_cell
from convscope_core.explain.derived_arrays import shrunk
from convscope_core.explain.grids import Grid
from convscope_core.explain.lazy_arrays import StoredArray
from documents import assert_snippet_agrees, document_of, naive_map, stage_of, volumes


@given(volumes())
def test_each_partial_map_is_its_channels_share_and_the_rest_is_the_others(document):
    stage = stage_of(document)
    depth = document.bank.depth
    assert_allclose(stage.result.array.whole()[0], naive_map(document), atol=1e-9)
    for channel in (0, depth - 1):
        assert_allclose(
            stage.partial_maps.of_channel(channel).array.whole()[0], naive_map(document, [channel]), atol=1e-9
        )
    rest = stage.partial_maps.of_all_but(frozenset([0])).array
    for values in (rest.overview, rest.whole(), rest.written()):
        assert_allclose(values[0], naive_map(document, range(1, depth)), atol=1e-9)


@given(volumes(), st.integers(0, 10**6))
def test_the_sums_so_far_are_the_terms_so_far(document, term):
    cell = stage_of(document).explain(0, 0)
    terms = cell.terms.values.copy()
    term %= terms.size
    terms.flat[term + 1 :] = 0
    assert_allclose(cell.partial_sums_to(term).values, terms.sum(axis=(1, 2)), atol=1e-12)


@settings(max_examples=25)
@given(volumes())
def test_a_grouped_layers_program_gives_its_maps(document):
    assert_snippet_agrees(document)


@settings(max_examples=25)
@given(volumes(), st.integers(0, 100))
def test_a_grouped_layers_gradients_are_its_slopes(document, channel):
    channel %= document.channels
    given_gradient = oracles.noise(*layer_output(document, "conv").values.shape, seed=2)
    document = replace(document, backprop=Backprop("typed", given_gradient, channel=channel))
    trace = backward_trace(document)

    def loss(bank, values):
        moved = replace(document, bank=bank, source=replace(document.source, values=values))
        maps = [naive_map(replace(moved, bank=replace(bank, selected=index))) for index in range(len(bank.weights))]
        return float((given_gradient * maps).sum())

    # The loss is linear in the input and in the weights, so one move in any direction gives the slope exactly.
    bank, values = document.bank, document.source.values
    of_input, of_weights = np.zeros(values.shape), np.zeros(bank.weights.shape)
    of_input[channel] = oracles.noise(*document.plane, seed=3)
    of_weights[bank.selected] = oracles.noise(*bank.kernel.shape, seed=4)
    kernel_stage = trace.stage("kernel")
    kernel_gradient = kernel_stage.result.array.whole()
    if kernel_stage.result.kind == "turned_kernel_gradient":
        kernel_gradient = kernel_gradient[:, ::-1, ::-1]
    rest = loss(bank, values)
    assert (trace.stage("scatter").result.array.whole() * of_input[channel]).sum() == pytest.approx(
        loss(bank, values + of_input) - rest, abs=1e-8
    )
    assert (kernel_gradient * of_weights[bank.selected]).sum() == pytest.approx(
        loss(replace(bank, weights=bank.weights + of_weights), values) - rest, abs=1e-8
    )
    gather = trace.stage("turned")
    parts = [gather.partial_maps.of_channel(each).array.whole() for each in range(gather.steps.taps[0])]
    assert_allclose(sum(parts), gather.result.array.whole(), atol=1e-9)


def test_a_thumbnail_of_fine_stripes_is_flat():
    stripes = np.tile([0.0, 0.0, 0.0, 100.0], (1, 600, 150))
    small = shrunk(StoredArray(stripes), 160)
    assert small.shape == (1, 150, 150)
    assert_allclose(small.whole(), 25)


def test_the_window_opens_on_the_only_detail_or_else_in_the_middle():
    flat = np.zeros((1, 101, 201))
    assert detailed_cell(Grid("", "", StoredArray(flat))) == (50, 100)
    flat[0, 20, 30] = 9
    assert detailed_cell(Grid("", "", StoredArray(flat))) == (20, 30)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 3.4e38])
def test_a_bad_value_in_a_channel_on_show_stays_out_of_the_rest(bad):
    values = np.ones((6, 4, 4))
    values[5, 1, 1] = bad
    rest = stage_of(document_of(values, np.ones((6, 3, 3)))).partial_maps.of_all_but(frozenset([0, 5])).array
    assert rest.written().tolist() == rest.overview.tolist() == [[[36, 36], [36, 36]]]


def test_the_rest_of_a_large_map_is_the_others_share():
    document = document_of(oracles.noise(6, 40, 40), oracles.noise(6, 3, 3), bias=2)
    rest = stage_of(document).partial_maps.of_all_but(frozenset([0, 5])).array
    others = oracles.conv2d(document.source.values[None, 1:5], document.bank.weights[:, 1:5])[0]
    for values in (rest.overview, rest.whole(), rest.written()):
        assert_allclose(values, others, atol=1e-9)
