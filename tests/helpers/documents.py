"""Documents for tests: one made to order, and a strategy for any that the sidebar can set up."""

import numpy as np
from hypothesis import strategies as st
from msgspec.structs import replace
from numpy.testing import assert_allclose

import oracles
from convscope_core.document.document import Bank, Document, Sliding, Source
from convscope_core.document.edits import with_sliding
from convscope_core.document.traces import computation_of, forward_trace, layer_output
from convscope_core.explain.stages import Stage
from convscope_core.kernels.activation_table import ACTIVATION_TITLES
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool
from oracles import noise
from programs import result_of
from strategies import MODES, pairs


def totals(cell):
    """What the terms and the bias of an explanation add up to, for each channel of its result."""
    return cell.terms.values.reshape(len(cell.result), -1).sum(axis=1) + cell.bias


def document_of(values, kernel, bias=0.0, **settings):
    weights = np.array(kernel, np.float64, ndmin=4)
    source = Source.of("Test", np.asarray(values), is_image=False)
    return Document(source, Bank(weights, np.full(len(weights), float(bias))), **settings)


def stage_of(document, key="conv"):
    return forward_trace(document).stage(key)


def working_stages(document):
    return [stage for stage in forward_trace(document).stages if isinstance(stage, Stage)]


def assert_snippet_agrees(document, library="numpy"):
    result = result_of(computation_of(document), library)
    expected = layer_output(document, working_stages(document)[-1].key).values
    assert result.shape == expected.shape
    assert_allclose(result, expected, rtol=1e-4, atol=1e-3)


@st.composite
def documents(draw):
    """The convolution always works. The pooling after it may not fit."""
    channels, dtype = draw(st.integers(1, 4)), draw(st.sampled_from([np.uint8, np.float32, np.float64]))
    values = noise(channels, *draw(pairs(7, 14))) * 40
    kernel = noise(draw(st.sampled_from([1, channels])), *draw(pairs(1, 4)))
    transposed = draw(st.booleans())
    sliding = Sliding(
        stride=draw(pairs(1, 3)),
        padding=(draw(pairs(0, 3)), draw(pairs(0, 3))),
        dilation=draw(pairs(1, 2)),
        padding_mode="zeros" if transposed else draw(st.sampled_from(MODES)),
        flip=draw(st.booleans()),
        transposed=transposed,
    )
    size = draw(pairs(1, 3))
    pool = Pool(
        draw(st.sampled_from(["max", "avg"])),
        size,
        draw(pairs(1, 3)),
        tuple(draw(pairs(0, taps // 2)) for taps in size),
        ceil_mode=draw(st.booleans()),
        count_include_pad=draw(st.booleans()),
    )
    document = document_of((abs(values) if dtype is np.uint8 else values).astype(dtype), kernel, 0.5, sliding=sliding)
    document = with_sliding(document, output_padding=draw(pairs(0, 2)))
    return replace(document, activation=Activation(draw(st.sampled_from(list(ACTIVATION_TITLES))), 0.1), pool=pool)


@st.composite
def volumes(draw):
    """Several filters that sum the channels of their groups, in any geometry, on whole numbers or on long decimals."""
    document = draw(documents())
    groups, depth, each = (
        draw(st.sampled_from([1, 1, 2, 3])),
        draw(st.sampled_from([2, 3, 5, 9])),
        draw(st.integers(1, 2)),
    )
    values = noise(groups * depth, *document.plane) * 4
    weights = noise(groups * each, depth, *document.bank.size, seed=1) * 2
    if draw(st.booleans()):
        values, weights = values.round(), weights.round()
    bank = Bank(weights, np.arange(len(weights), dtype=float), (), draw(st.integers(0, len(weights) - 1)), groups)
    source = Source.of("Test", values, is_image=False, are_maps=True)
    return replace(document, source=source, bank=bank, activation=None, pool=None)


def naive_map(document, channels=None):
    """The selected filter's map by naive loops or, of just some `channels`, their share of it without the bias."""
    bank, sliding = document.bank, document.sliding
    first = bank.selected // (len(bank.weights) // bank.groups) * bank.depth
    own = list(range(bank.depth) if channels is None else channels)
    x = document.source.values[first : first + bank.depth][own][None]
    kernel = bank.kernel[own][..., ::-1, ::-1] if sliding.flip else bank.kernel[own]
    options = {"stride": sliding.stride, "padding": sliding.padding, "dilation": sliding.dilation, "groups": 1}
    if sliding.transposed:
        result = oracles.conv_transpose2d(x, kernel[:, None], output_padding=sliding.output_padding, **options)
    else:
        result = oracles.conv2d(x, kernel[None], padding_mode=sliding.padding_mode, **options)
    return result[0, 0] + (bank.bias[bank.selected] if channels is None else 0)
