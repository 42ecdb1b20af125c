import numpy as np
import pytest
from hypothesis import assume, given, settings
from msgspec.structs import replace

from convscope_core.document.document import Bank
from convscope_core.document.traces import forward_trace
from convscope_core.formats.codegen.snippets import snippet
from convscope_core.ops.pool import Pool
from convscope_core.util.errors import InputError
from documents import assert_snippet_agrees, document_of, documents, working_stages
from oracles import noise


@settings(max_examples=80, deadline=None)
@given(documents())
def test_the_numpy_program_gives_the_engine_s_numbers(document):
    assume(len(working_stages(document)) == len(forward_trace(document).stages))
    weights = document.bank.weights
    document = replace(document, bank=Bank(np.concatenate((weights, 1 - weights)), np.array([0.5, -2])))
    assert_snippet_agrees(document)
    assert_snippet_agrees(replace(document, activation=None, pool=None))


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_dilated_and_unevenly_padded_pooling_on_its_own(kind):
    pool = Pool(kind, (2, 3), (2, 1), ((0, 1), (2, 1)), (2, 1), ceil_mode=True, count_include_pad=False)
    assert_snippet_agrees(document_of(noise(3, 9, 8), [[1]], convolves=False, gray=True, pool=pool))


def test_fractions_are_written_as_typed():
    document = replace(document_of(noise(4, 4), [[1]]), bank=Bank(np.full((1, 1, 2, 2), 1 / 9), np.zeros(1), ("1/9",)))
    assert "[1/9, 1/9]" in snippet(document, "numpy")
    assert_snippet_agrees(document)


def test_a_photo_is_not_written_out():
    with pytest.raises(InputError, match="too large"):
        snippet(document_of(noise(100, 100), [[1]]), "numpy")
