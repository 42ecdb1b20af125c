"""What each ONNX operator adds to a chain. An operator or an attribute that is not listed here is refused."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from convscope_core.formats.onnx.chain import Chain
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv, Pad
from convscope_core.ops.dropout import Dropout
from convscope_core.ops.geometry import Axis, Padding, PaddingMode, Pair
from convscope_core.ops.pool import GlobalPool, Pool, PoolKind
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError


@dataclass(frozen=True)
class Call:
    op: str
    opset: int
    options: dict[str, Any]
    inputs: list[Array | None]
    """The constants, with None for the flowing tensor and for inputs that are left out."""
    flows_at: int

    def constant(self, index: int, attribute: str = "", default: Any = None) -> Any:
        """Newer opsets pass as an input what older ones pass as an attribute."""
        given = self.inputs[index] if index < len(self.inputs) else None
        return self.options.get(attribute, default) if given is None else given

    def pair(self, name: str, default: Any = (1, 1)) -> Pair:
        values = self.options.get(name, default)
        if len(values) != 2:
            raise InputError("only two-dimensional windows are supported")
        return int(values[0]), int(values[1])


Operator = Callable[[Chain, Call], None]
OPERATORS: dict[str, tuple[Operator, frozenset[str]]] = {}


def _operator(names: str, attributes: str = "") -> Callable[[Operator], Operator]:
    def register(apply: Operator) -> Operator:
        OPERATORS.update(dict.fromkeys(names.split(), (apply, frozenset(attributes.split()))))
        return apply

    return register


def _padding(chain: Chain, call: Call, size: Pair) -> Padding:
    automatic, (top, left, bottom, right) = call.options.get("auto_pad", "NOTSET"), call.options.get("pads", (0,) * 4)
    sides = [(top, bottom), (left, right)] if automatic == "NOTSET" else [(0, 0)] * 2
    axes = [Axis(chain.shape[1 + i], size[i], call.pair("strides")[i], call.pair("dilations")[i]) for i in range(2)]
    if automatic in ("SAME_UPPER", "SAME_LOWER"):
        padded = (axis.padded_by("same-tf") for axis in axes)
        sides = [
            (axis.before, axis.after) if automatic == "SAME_UPPER" else (axis.after, axis.before) for axis in padded
        ]
    elif automatic not in ("NOTSET", "VALID"):
        raise InputError(f"auto_pad cannot be {automatic}")
    return (sides[0], sides[1]) if np.any(sides) else "valid"


@_operator("Conv", "auto_pad dilations group kernel_shape pads strides")
def _conv(chain: Chain, call: Call) -> None:
    weights = call.constant(1)
    size = call.pair("kernel_shape", weights.shape[2:])
    chain.require_image()
    padding = _padding(chain, call, size)
    layer = Conv(
        len(weights), size, call.pair("strides"), padding, call.pair("dilations"), call.options.get("group", 1)
    )
    if padding == "valid" and chain.layers and isinstance(pad := chain.layers[-1], Pad):
        # This is how exporters write a convolution whose padding is uneven, or is not zeros.
        layer = replace(layer, padding=pad.padding, padding_mode=pad.padding_mode)
        chain.remove_last(pad)
    chain.append(layer, weights, call.constant(2))


@_operator("Pad", "mode pads paddings value")
def _pad(chain: Chain, call: Call) -> None:
    modes: dict[str, PaddingMode] = {"constant": "zeros", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}
    rank, mode = chain.places.ndim, modes[call.options.get("mode", "constant")]
    amounts = np.zeros((2, rank), int)
    amounts[:, call.constant(3, default=range(rank))] = np.reshape(
        call.constant(1, "pads", call.options.get("paddings")), (2, -1)
    )
    if mode == "zeros" and np.any(call.constant(2, "value", 0)):
        raise InputError("it pads with a value other than zero")
    if not amounts.any():
        return
    order = chain.axis_order()
    if amounts[:, order[:2]].any() or amounts.min() < 0:
        raise InputError("it crops, or pads other axes than rows and columns")
    (top, bottom), (left, right) = amounts[:, order[2:]].T.tolist()
    chain.pad(((top, bottom), (left, right)), mode)
    chain.places = chain.places.transpose(np.argsort(order))


@_operator("MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides")
@_operator("AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides")
def _pool(chain: Chain, call: Call) -> None:
    size, kind = call.pair("kernel_shape", ()), _pool_kind(call)
    chain.require_image()
    rounds_up, counts_padding = (
        bool(call.options.get("ceil_mode")),
        bool(call.options.get("count_include_pad", kind == "max")),
    )
    chain.append(
        Pool(
            kind,
            size,
            call.pair("strides"),
            _padding(chain, call, size),
            call.pair("dilations"),
            rounds_up,
            counts_padding,
        )
    )


def _pool_kind(call: Call) -> PoolKind:
    return "max" if "Max" in call.op else "avg"


def _whole_pool(chain: Chain, call: Call, size: Pair) -> None:
    is_global = size == chain.shape[1:] and _pool_kind(call) == "avg"
    chain.append(GlobalPool() if is_global else Pool(_pool_kind(call), size))


@_operator("GlobalAveragePool GlobalMaxPool")
def _global_pool(chain: Chain, call: Call) -> None:
    chain.require_image()
    _whole_pool(chain, call, chain.shape[1:])


@_operator("ReduceMean ReduceMax", "axes keepdims noop_with_empty_axes")
def _reduce(chain: Chain, call: Call) -> None:
    """Pooling over all rows, all columns or both, wherever those axes now are."""
    axes, keeps = tuple(map(int, call.constant(1, "axes", ()))), bool(call.options.get("keepdims", 1))
    plane, row, column = np.unravel_index(chain.places, (chain.batch * chain.shape[0], *chain.shape[1:]))
    size = [chain.shape[1 + i] if np.ptp(at, axis=axes).any() else 1 for i, at in enumerate((row, column))]
    if not axes or np.ptp(plane, axis=axes).any() or np.prod(np.take(chain.places.shape, axes)) != size[0] * size[1]:
        raise InputError("it reduces over something other than the rows and columns of each channel")
    _whole_pool(chain, call, (size[0], size[1]))
    places = np.ravel_multi_index(
        (plane, row // size[0], column // size[1]), (chain.batch * chain.shape[0], *chain.shape[1:])
    )
    chain.places = places.min(axis=axes, keepdims=keeps)


@_operator("Relu Sigmoid Tanh", "consumed_inputs")
@_operator("LeakyRelu", "alpha consumed_inputs")
def _activation(chain: Chain, call: Call) -> None:
    kinds: dict[str, Any] = {"Relu": "relu", "LeakyRelu": "leaky_relu", "Sigmoid": "sigmoid", "Tanh": "tanh"}
    chain.append(Activation(kinds[call.op], call.options.get("alpha", 0.01)))


@_operator("BatchNormalization", "consumed_inputs epsilon is_test momentum spatial training_mode")
def _batch_norm(chain: Chain, call: Call) -> None:
    if call.options.get("training_mode") or not call.options.get("spatial", 1):
        raise InputError("it is in training mode, or not spatial. Call model.eval() before exporting")
    gain, shift, mean, variance = (
        call.constant(i).astype(np.float64).reshape(-1, *[1] * (chain.places.ndim - 2)) for i in range(1, 5)
    )
    factor = gain / np.sqrt(variance + call.options.get("epsilon", 1e-5))
    chain.scale(factor, shift - mean * factor, may_fold=False)


@_operator("Add Sub Mul Div", "axis broadcast consumed_inputs")
def _arithmetic(chain: Chain, call: Call) -> None:
    value = np.asarray(call.constant(1 - call.flows_at), np.float64)
    if "axis" in call.options:
        value = value.reshape(value.shape + (1,) * (chain.places.ndim - call.options["axis"] - value.ndim))
    if call.op == "Div" and call.flows_at:
        raise InputError("it divides by the image")
    sign = -1 if call.op == "Sub" else 1
    if call.op in ("Add", "Sub"):
        chain.scale(sign if call.flows_at else 1, value if call.flows_at else sign * value, may_fold=True)
    else:
        chain.scale(value if call.op == "Mul" else 1 / value, 0, may_fold=False)


@_operator("Gemm", "alpha beta broadcast transA transB")
@_operator("MatMul")
def _dense(chain: Chain, call: Call) -> None:
    matrix, bias = call.constant(1), call.constant(2)
    if call.options.get("transA") or matrix.ndim != 2:
        raise InputError("it is not a plain dense layer")
    matrix = (matrix if call.options.get("transB") else matrix.T) * np.float64(call.options.get("alpha", 1))
    chain.dense(
        matrix, None if bias is None else np.broadcast_to(bias, (1, len(matrix)))[0] * call.options.get("beta", 1)
    )


@_operator("Dropout", "consumed_inputs is_test ratio seed")
def _dropout(chain: Chain, call: Call) -> None:
    if call.constant(2, default=False):
        raise InputError("it is in training mode. Call model.eval() before exporting")
    chain.append(Dropout(round(float(call.constant(1, "ratio", 0.5)), 6)))


@_operator("Cast", "saturate to")
def _cast(_chain: Chain, call: Call) -> None:
    if call.options["to"] != onnx.TensorProto.FLOAT:
        raise InputError("it casts to something other than float32")


@_operator("Softmax LogSoftmax", "axis")
def _softmax(chain: Chain, call: Call) -> None:
    shape, axis = chain.places.shape, call.options.get("axis", -1 if call.opset >= 13 else 1)
    covered = shape[axis] if call.opset >= 13 else np.prod(shape[axis:])
    if axis % len(shape) == 0 or covered != chain.image_places().size:
        raise InputError("it does not run over all of each image's scores")
    chain.head = "softmax" if call.op == "Softmax" else "log_softmax"
