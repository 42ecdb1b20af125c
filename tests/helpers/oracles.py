"""References for the engine, which share no code with it. Images are (N, C, H, W) and settings are pairs."""

import numpy as np
import onnx
import onnxruntime
from scipy import special

NO_PADDING = ((0, 0), (0, 0))
NUMPY_MODES = {
    "zeros": "constant",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "replicate": "edge",
    "circular": "wrap",
}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def spans(size, dilation):
    return [(taps - 1) * gap + 1 for taps, gap in zip(size, dilation, strict=True)]


def pad(x, padding, mode="zeros"):
    return np.pad(x, ((0, 0),) * (x.ndim - 2) + tuple(padding), NUMPY_MODES[mode])


def conv2d(x, kernel, bias=0, *, stride=(1, 1), padding=NO_PADDING, dilation=(1, 1), groups=1, padding_mode="zeros"):
    """Cut out each window, multiply and sum, in float64."""
    x = pad(np.asarray(x, np.float64), padding, padding_mode)
    height, width = spans(kernel.shape[2:], dilation)
    tops, lefts = range(0, x.shape[2] - height + 1, stride[0]), range(0, x.shape[3] - width + 1, stride[1])
    filters = kernel.reshape(groups, len(kernel) // groups, -1)
    out = np.empty((len(x), len(kernel), len(tops), len(lefts)))
    for row, top in enumerate(tops):
        for column, left in enumerate(lefts):
            window = x[:, :, top : top + height : dilation[0], left : left + width : dilation[1]]
            products = window.reshape(len(x), groups, 1, -1) * filters
            out[:, :, row, column] = products.sum(axis=-1).reshape(len(x), -1)
    return out + np.reshape(bias, (-1, 1, 1))


def conv_transpose2d(x, kernel, *, stride, padding, output_padding, dilation, groups):
    """Stamp the kernel for each cell, then crop."""
    height, width = spans(kernel.shape[2:], dilation)
    rows, columns = ((x.shape[2 + i] - 1) * stride[i] + (height, width)[i] + output_padding[i] for i in range(2))
    maps = kernel.shape[1]
    out = np.zeros((len(x), groups * maps, rows, columns))
    for channel, row, column in np.ndindex(x.shape[1:]):
        first, top, left = channel // (len(kernel) // groups) * maps, row * stride[0], column * stride[1]
        stamp = x[:, channel, row, column, None, None, None] * kernel[channel]
        out[:, first : first + maps, top : top + height : dilation[0], left : left + width : dilation[1]] += stamp
    (top, bottom), (left, right) = padding
    return out[:, :, top : rows - bottom, left : columns - right]


def _pool_windows(length, taps, stride, padding, dilation, ceil_mode):
    """Yield each window's real cells along one axis, and how many cells it covers with the padding."""
    span, end = (taps - 1) * dilation + 1, length + padding[1]
    for start in range(-padding[0], end, stride):
        overhang = start + span - end
        if overhang <= 0 or (ceil_mode and overhang < stride and start < length):
            cells = range(start, min(start + span, end), dilation)
            yield [cell for cell in cells if 0 <= cell < length], len(cells)


def pool2d(kind, x, size, *, stride, padding=NO_PADDING, dilation=(1, 1), ceil_mode=False, count_include_pad=True):
    rows, columns = (
        list(_pool_windows(x.shape[i - 2], size[i], stride[i], padding[i], dilation[i], ceil_mode)) for i in range(2)
    )
    out = np.empty((*x.shape[:-2], len(rows), len(columns)))
    for i, (real_rows, height) in enumerate(rows):
        for j, (real_columns, width) in enumerate(columns):
            window = x[..., real_rows, :][..., real_columns].reshape(*x.shape[:-2], -1)
            count = height * width if count_include_pad else window.shape[-1]
            out[..., i, j] = window.max(axis=-1) if kind == "max" else window.sum(axis=-1) / count
    return out


def onnx_runtime(operator, *inputs, padding=None, **attributes):
    """Run one ONNX operator in float32."""
    if padding is not None:
        attributes["pads"] = np.transpose(padding).ravel().tolist()
    feed = {f"input{index}": np.asarray(value, np.float32) for index, value in enumerate(inputs)}
    *sources, result = (onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in [*feed, "result"])
    node = onnx.helper.make_node(operator, list(feed), ["result"], **attributes)
    graph = onnx.helper.make_graph([node], operator, sources, [result])
    model = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 22)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)[0]


def finite_differences(loss, values, step=1e-6):
    """Return the gradient of `loss()` with respect to `values`, which it nudges in place and puts back."""
    gradient = np.empty(values.shape)
    for index in np.ndindex(values.shape):
        centre = values[index]
        values[index] = centre + step
        above = loss()
        values[index] = centre - step
        gradient[index] = (above - loss()) / (2 * step)
        values[index] = centre
    return gradient


def activated(kind, z, slope):
    gate = np.clip(z / 6 + 0.5, 0, 1)
    return {
        "relu": np.maximum(z, 0),
        "leaky_relu": np.maximum(z, slope * z),
        "sigmoid": special.expit(z),
        "tanh": np.tanh(z),
        "silu": z * special.expit(z),
        "gelu": z * special.ndtr(z),
        "relu6": np.clip(z, 0, 6),
        "hardsigmoid": gate,
        "hardswish": z * gate,
    }[kind]
