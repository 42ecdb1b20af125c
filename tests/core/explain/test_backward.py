import dataclasses

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal

import convscope
from convscope import InputError
from convscope_core.demos.descent import Learning
from convscope_core.document import edits, samples
from convscope_core.document.backprop_edits import with_backprop, with_given, with_given_at
from convscope_core.document.document import Bank, Homework, Source
from convscope_core.document.from_call import project_for
from convscope_core.document.homework import homework_trace
from convscope_core.document.presets import KERNELS
from convscope_core.document.traces import backward_pass, backward_trace, descent_of, layer_output, nudge_trace
from convscope_core.explain.backward.values import as_maps
from convscope_core.explain.stages import Stage, StageError
from convscope_core.nn.graph import INPUT
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool
from documents import document_of, documents, totals
from oracles import finite_differences, noise

HEART = edits.first_document()


def values(trace, key):
    return trace.stage(key).result.array.whole()


@st.composite
def banks(draw):
    """A small document in 64 bits, with up to three filters and a target."""
    document = draw(documents())
    count, shape = draw(st.integers(1, 3)), document.bank.kernel.shape
    bank = Bank(noise(count, *shape), noise(count), selected=draw(st.integers(0, count - 1)))
    source = Source.of("Test", noise(*document.source.values[:, :7, :8].shape), is_image=False)
    document = with_backprop(replace(document, source=source, bank=bank), upstream="target", target=noise(12, 9, 9))
    document = with_backprop(document, channel=draw(st.integers(0, document.channels - 1)))
    assume(isinstance(backward_trace(document).stages[0], Stage))
    return document


def test_the_lectures_numbers():
    trace = backward_trace(HEART)
    assert values(trace, "kernel").tolist() == [[[85, 66, 85], [66, 47, 66], [66, 66, 66]]]
    assert values(trace, "bias").item() == 9
    for way in ("scatter", "turned"):
        assert_array_equal(values(trace, way)[0], np.outer([1, 2, 3, 2, 1], [1, 1, 0, -1, -1]))


def test_a_strided_gradient_has_the_inputs_shape():
    document = edits.with_sliding(document_of(np.zeros((1, 6)), [[1, 2, 3]]), stride=(1, 2))
    trace = backward_trace(with_given(document, np.array([[1, 10]])))
    assert values(trace, "turned").ravel().tolist() == [1, 2, 13, 20, 30, 0]
    assert [trace.stage("turned").explain(0, column).terms.values.sum() for column in range(6)] == [1, 2, 13, 20, 30, 0]


@settings(max_examples=25)
@given(banks())
def test_gradients_match_finite_differences_of_the_forward_stages(document):
    # Smooth, so that no nudge meets a corner.
    document = replace(document, activation=Activation("tanh"), pool=dataclasses.replace(document.pool, kind="avg"))
    backward, x, bank = backward_pass(document), document.source.values.copy(), document.bank

    def loss():
        nudged = replace(document, source=Source.of("Test", x.copy(), is_image=False))
        return ((layer_output(nudged, "pool").values - as_maps(backward.given)) ** 2).sum() / 2

    gradients = as_maps(backward.gradient(INPUT))[:1, :2], backward.kernel_gradient[:1, :1], backward.bias_gradient
    for array, gradient in zip((x[:1, :2], bank.weights[:1, :1], bank.bias), gradients, strict=True):
        assert_allclose(gradient, finite_differences(loss, array), atol=1e-5)


@given(banks(), st.integers(0, 10**6))
def test_each_step_adds_up_to_what_the_engine_gives(document, where):
    for stage in backward_trace(document).stages:
        position = stage.steps.end_of(where % stage.steps.count("cell"), "cell")
        if not stage.scatters:
            cell = stage.explain(*position[:2])
            assert_allclose(totals(cell), cell.result, atol=1e-9, err_msg=stage.key)
            continue
        assert_allclose(stage.so_far(stage.steps.last).array.whole(), stage.result.array.whole(), atol=1e-9)
        # Part of the way, the result is the sum of the shares so far, placed by a plain loop.
        position, expected = (
            stage.steps.end_of(where % min(stage.steps.count("product"), 200), "product"),
            0 * values_of(stage),
        )
        for index in range(stage.steps.index(position) + 1):
            at = stage.steps.end_of(index, "product")
            channel, i, j = stage.steps.tap(at)
            row, column = stage.window.rows.table()[at.row, i], stage.window.columns.table()[at.column, j]
            if row >= 0 and column >= 0:
                expected[channel % len(expected), row, column] += stage.explain(*at[:2]).terms.values[channel, i, j]
        assert_allclose(stage.so_far(position).array.whole(), expected, atol=1e-9, err_msg=stage.key)


def values_of(stage):
    return stage.result.array.whole()


def test_the_two_ways_keep_a_product_in_view():
    trace = backward_trace(edits.with_sliding(HEART, stride=(2, 2)))
    scatter, turned = trace.stage("scatter"), trace.stage("turned")
    assert turned.linked_cell(scatter, 1, 0) == (2, 0)
    assert scatter.linked_cell(turned, 4, 1) == (1, 0)


def test_only_the_given_gradient_can_be_edited():
    document = replace(HEART, activation=Activation())
    typed = with_given_at(document, "activated_gradient", [0], 0, 0, np.array([[5]]))
    assert as_maps(backward_pass(typed).gradient(0))[0].tolist() == [[5, 0, 0], [1, 0, 0], [0, 0, 0]]
    with pytest.raises(InputError, match="worked out from ∂L/∂A"):
        with_given_at(document, "convolved_gradient", [0], 0, 0, np.array([[5]]))
    with pytest.raises(InputError, match="must be 3 × 3"):
        with_given(document, np.ones((2, 2)))


def test_too_large_a_layer_is_a_message():
    (stage,) = backward_trace(document_of(np.zeros((2100, 2100), np.uint8), [[1]])).stages
    assert isinstance(stage, StageError)
    assert "4,000,000" in stage.message


@pytest.mark.parametrize(
    ("settings", "cell", "corner"),
    [
        ({}, (0, 1, 2), None),
        ({"activation": Activation()}, (0, 0, 1), "kink"),
        ({"pool": Pool(), "convolves": False}, (0, 0, 1), "tie"),
    ],
)
def test_a_nudge_agrees_or_names_its_corner(settings, cell, corner):
    nudge = nudge_trace(replace(HEART, **settings)).stage("pixel").nudge(*cell)
    assert (nudge.agrees, nudge.corner) == (corner is None, corner)


def test_a_nudged_weight_on_a_photo_agrees():
    document = with_backprop(edits.with_source(HEART, samples.sample("cat")), upstream="target")
    assert nudge_trace(edits.with_sliding(document, flip=True)).stage("weight").nudge(0, 0, 2).agrees


@pytest.mark.parametrize(("photo", "kernel"), [("heart", "vertical-edges"), ("cat", "box-blur"), ("text", "scharr")])
def test_descent_recovers_the_hidden_kernel(photo, kernel):
    descent = descent_of(edits.with_preset(edits.with_source(HEART, samples.sample(photo)), KERNELS[kernel]))
    assert np.abs(descent.kernels[0] - descent.hidden).max() > 0.05
    assert_allclose(descent.kernels[-1], KERNELS[kernel].weights, atol=3e-3)


def test_too_large_a_step_runs_away_and_says_so():
    assert "runs away" in descent_of(replace(HEART, learning=Learning(2.2, momentum=False))).outcome


@pytest.mark.parametrize("question", ["conv", "kernel", "bias", "input", "pool", "unpool"])
def test_the_first_wrong_cell_of_a_bank_is_brought_into_view(question):
    document = replace(document_of(noise(2, 6, 7), noise(3, 2, 2, 3), 1), pool=Pool())
    backward = backward_pass(document)
    right = {
        "conv": as_maps(backward.value(0)),
        "kernel": backward.kernel_gradient,
        "bias": backward.bias_gradient,
        "input": as_maps(backward.gradient(INPUT)),
        "pool": as_maps(backward.value(1)),
        "unpool": as_maps(backward.gradient(0)),
    }[question]
    assert homework_trace(replace(document, homework=Homework(question, right))).diagnosis.correct
    wrong = right.copy()
    wrong.flat[-1] += 7
    shown, channel, row, column = homework_trace(replace(document, homework=Homework(question, wrong))).first_wrong
    stage = homework_trace(shown).stages[0]
    assert stage.result.array.cell(row, column).shown[channel] == pytest.approx(-7)
    assert stage.source.array.cell(row, column).shown[channel] == pytest.approx(right.flat[-1])


class FakeConv2d:
    weight, bias = noise(4, 2, 3, 2), noise(4)
    stride, padding, dilation, groups, padding_mode = (2, 1), (1, 0), (1, 2), 2, "reflect"


def test_a_layer_object_brings_its_settings():
    x, layer = noise(4, 7, 8), FakeConv2d()
    expected = convscope.conv2d(
        x, layer.weight, layer.bias, stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2, padding_mode="reflect"
    )
    assert_allclose(layer_output(project_for(x, layer).document, "conv").values, expected, atol=1e-12)


def test_of_a_batch_the_first_wrong_image_is_shown():
    x, kernel = noise(3, 6, 5, 2), noise(4, 2, 3, 3)
    answer = convscope.conv2d(x, kernel, layout="hwc").copy()
    answer[2, 1, 0, 3] = 99
    project = project_for(x, kernel, answer=answer, layout="hwc")
    assert project.views.page == "check"
    assert homework_trace(project.document).diagnosis.first_mismatch == (3, 1, 0)
