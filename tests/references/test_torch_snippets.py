"""The PyTorch that is written for a forward pass gives the engine's numbers."""

import random
import runpy

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from numpy.testing import assert_allclose

from convscope_core.document.document import Bank, Sliding
from convscope_core.document.traces import computation_of, forward_trace, layer_output
from convscope_core.formats.codegen.snippets import snippet
from convscope_core.kernels.activation_table import ACTIVATION_TITLES
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool
from documents import assert_snippet_agrees, document_of, documents, working_stages
from every_op import EXAMPLES, alone, random_graph
from oracles import noise
from programs import assert_program_agrees
from strategies import MODES, pairs

PADDINGS = st.sampled_from(["valid", "same", "same-tf", "full"]) | st.tuples(pairs(0, 3), pairs(0, 3))


def assert_agrees_if_it_fits(document):
    assume(len(working_stages(document)) == len(forward_trace(document).stages))
    assert_snippet_agrees(document, "torch")


@settings(max_examples=300)
@given(documents(), st.booleans())
def test_any_document(document, gray):
    weights = document.bank.weights[:, :1] if gray else document.bank.weights
    document = replace(document, bank=Bank(np.concatenate((weights, 1 - weights)), np.array([0.5, -2])), gray=gray)
    assert_agrees_if_it_fits(replace(document, activation=None, pool=None))
    assert_agrees_if_it_fits(document)


@pytest.mark.parametrize("kind", ACTIVATION_TITLES)
def test_each_activation(kind):
    assert_snippet_agrees(document_of(noise(5, 6), noise(2, 2), activation=Activation(kind, 0.3)), "torch")


@settings(max_examples=200)
@given(pairs(1, 4), pairs(1, 4), pairs(1, 3), PADDINGS, st.sampled_from(MODES), st.booleans())
def test_padding_that_may_be_wider_than_the_input(plane, size, stride, padding, mode, transposed):
    sliding = Sliding(
        stride=stride, padding=padding, padding_mode="zeros" if transposed else mode, transposed=transposed
    )
    assert_agrees_if_it_fits(document_of(noise(2, *plane), noise(2, *size), 0.5, sliding=sliding))


@settings(max_examples=400)
@given(
    st.builds(
        Pool,
        st.sampled_from(["max", "avg"]),
        pairs(1, 4),
        pairs(1, 4),
        PADDINGS,
        pairs(1, 2),
        st.booleans(),
        st.booleans(),
    ),
    pairs(3, 9),
)
def test_any_pooling(pool, plane):
    assert_agrees_if_it_fits(document_of(noise(2, *plane), [[1]], convolves=False, pool=pool))


def test_a_large_input_is_read_from_the_file_beside_it(tmp_path):
    document = document_of(noise(2, 70, 70), noise(2, 3, 3))
    program = snippet(computation_of(document), "torch", "layer")
    for name, values in program.files.items():
        np.save(tmp_path / name, values)
    (tmp_path / "layer.py").write_text(program.text, "utf-8")
    assert_allclose(runpy.run_path(tmp_path / "layer.py")["y"], layer_output(document, "conv").values, atol=1e-9)


@pytest.mark.parametrize("op", EXAMPLES, ids=lambda op: op.title)
def test_each_op(op):
    assert_program_agrees(alone(op), "torch")


@pytest.mark.parametrize("seed", range(150))
def test_random_branching_graphs(seed):
    assert_program_agrees(random_graph(random.Random(seed), 6 + seed % 7), "torch", copies=1 + seed % 2)
