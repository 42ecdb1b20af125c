"""The array functions and their gradients, against PyTorch and its autograd."""

import numpy as np
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from torch.nn import functional

import convscope
from oracles import noise
from strategies import convolutions, poolings, transposed_convolutions

DTYPES = st.sampled_from([np.float32, np.float64])


def assert_agrees(oracle, forward, backward, arrays, dtype):
    """PyTorch works in 64 bits, on the values that the engine is given."""
    arrays = [each.astype(dtype) for each in arrays]
    tensors = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in arrays]
    output = oracle(*tensors)
    upstream = noise(*output.shape, seed=2).astype(dtype)
    output.backward(torch.tensor(upstream, dtype=torch.float64))
    expected = [output.detach(), *(each.grad for each in tensors)]
    for ours, theirs in zip([forward(*arrays), *backward(arrays, upstream)], expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, dtype)
        assert_allclose(ours, theirs, rtol=0, atol=200 * np.finfo(dtype).eps * max(theirs.abs().max().item(), 1))


def unpadded(options):
    return {name: value for name, value in options.items() if not name.startswith("padding")}


@given(convolutions(modes=("zeros", "reflect", "replicate", "circular")), DTYPES)
def test_convolution(case, dtype):
    *arrays, options = case
    (rows, columns), mode = options["padding"], options["padding_mode"].replace("zeros", "constant")
    # PyTorch reflects and wraps only once.
    assume(mode in ("constant", "replicate") or np.less((max(rows), max(columns)), arrays[0].shape[2:]).all())
    assert_agrees(
        lambda x, *rest: functional.conv2d(functional.pad(x, (*columns, *rows), mode), *rest, **unpadded(options)),
        lambda *arrays: convscope.conv2d(*arrays, layout="chw", **options),
        lambda arrays, upstream: convscope.conv2d_backward(*arrays[:2], upstream, layout="chw", **options),
        arrays,
        dtype,
    )


@given(transposed_convolutions(), DTYPES)
def test_transposed_convolution(case, dtype):
    *arrays, options = case
    options = options | {"padding": tuple(map(min, options["padding"]))}
    # PyTorch's gradient refuses output padding that only the dilation allows.
    assume(np.less(options["output_padding"], options["stride"]).all())
    assert_agrees(
        lambda *tensors: functional.conv_transpose2d(*tensors, **options),
        lambda *arrays: convscope.conv_transpose2d(*arrays, layout="chw", **options),
        lambda arrays, upstream: convscope.conv_transpose2d_backward(*arrays[:2], upstream, layout="chw", **options),
        arrays,
        dtype,
    )


def assert_pooling_agrees(name, x, size, options, dtype):
    options = options | {"padding": tuple(map(max, options["padding"]))}
    forward, backward = getattr(convscope, name), getattr(convscope, f"{name}_backward")
    assert_agrees(
        lambda x: getattr(functional, name)(x, size, **options),
        lambda x: forward(x, size, layout="chw", **options),
        lambda arrays, upstream: [backward(*arrays, size, upstream, layout="chw", **options)],
        [x],
        dtype,
    )


@given(poolings(), DTYPES, st.booleans())
def test_max_pooling(case, dtype, with_ties):
    x, size, options = case
    assert_pooling_agrees("max_pool2d", x.round() if with_ties else x, size, options, dtype)


@given(poolings(), DTYPES, st.booleans())
def test_average_pooling(case, dtype, count_include_pad):
    x, size, options = case
    options = {name: options[name] for name in ("stride", "padding", "ceil_mode")}
    assert_pooling_agrees("avg_pool2d", x, size, options | {"count_include_pad": count_include_pad}, dtype)
