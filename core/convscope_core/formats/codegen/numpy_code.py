"""The stages of a snippet, in NumPy. Each takes `y`, of maps × rows × columns, and replaces it."""

from collections.abc import Iterator

from convscope_core.document.document import Document
from convscope_core.ops.geometry import Pair, Window
from convscope_core.ops.pool import Pool

IMPORTS = "import numpy as np\nfrom numpy.lib.stride_tricks import sliding_window_view"
ACTIVATIONS = {
    "relu": "y = np.maximum(y, 0)",
    "leaky_relu": "y = np.where(y > 0, y, {slope} * y)",
    "sigmoid": "y = np.exp(-np.logaddexp(0, -y))  # 1 / (1 + exp(-y)), without overflow",
    "tanh": "y = np.tanh(y)",
}
PAD_MODES = {
    "zeros": "constant", "reflect": "reflect", "symmetric": "symmetric", "replicate": "edge", "circular": "wrap",
}  # fmt: skip


def padding_of(window: Window) -> tuple[Pair, Pair]:
    return (window.rows.before, window.rows.after), (window.columns.before, window.columns.after)


def overhang_of(window: Window) -> tuple[Pair, Pair]:
    """Return what `ceil_mode` adds beyond the padding."""
    return (0, window.rows.reach - window.rows.padded), (0, window.columns.reach - window.columns.padded)


def cropping(window: Window) -> str:
    """Return the index that takes a transposed convolution's padding off its result."""
    return "[..., {}, {}]".format(*(f"{axis.before}:{axis.before + axis.size}" for axis in window.axes))


def surplus_dropped(window: Window) -> Iterator[str]:
    if any((axis.reach - axis.span) // axis.stride >= axis.outputs for axis in window.axes):
        yield "y = y[:, :{}, :{}]  # No window starts in the padding at the end.".format(*window.output_shape)


def _padded(name: str, padding: tuple[Pair, Pair], how: str) -> Iterator[str]:
    if any(map(any, padding)):
        yield f"{name} = np.pad({name}, {((0, 0), *padding)}, {how})"


def _windows(name: str, window: Window) -> str:
    down, across = window.axes
    steps = (down.stride, across.stride, down.dilation, across.dilation)
    index = f"[:, {', '.join(f'::{step}' if step > 1 else ':' for step in steps)}]" * (max(steps) > 1)
    return f"sliding_window_view({name}, {(down.span, across.span)}, axis=(1, 2)){index}"


def start(document: Document) -> Iterator[str]:
    yield "y = x"


def convolution(document: Document, window: Window) -> Iterator[str]:
    separately = document.bank.depth < document.channels
    kernel, result = ("fd", "fchw") if separately else ("fc", "fhw")
    if document.sliding.flip:
        yield "kernels = kernels[..., ::-1, ::-1]"
    if document.sliding.transposed:
        maps = (len(document.bank.weights), *[document.channels] * separately)
        places = (f"{tap} * {axis.dilation} :: {axis.stride}" for tap, axis in zip("ij", window.axes, strict=True))
        yield f"stamps = np.zeros({(*maps, *window.padded_shape)})"
        yield f"for i, j in np.ndindex{window.size}:"
        yield "    under = stamps[..., {}, {}][..., :{}, :{}]".format(*places, *document.plane)
        yield f'    under += np.einsum("chw,{kernel}->{result}", y, kernels[:, :, i, j])'
        yield f"y = stamps{cropping(window)}"
    else:
        yield from _padded("y", padding_of(window), f'"{PAD_MODES[window.rows.mode]}"')
        yield f"windows = {_windows('y', window)}"
        yield f'y = np.einsum("chwij,{kernel}ij->{result}", windows, kernels)'
    if separately:
        yield "y = np.concatenate(y + bias[:, None, None, None])  # Each filter ran over each channel on its own."
    else:
        yield "y = y + bias[:, None, None]"


def pooling(pool: Pool, window: Window) -> Iterator[str]:
    padding, overhang = padding_of(window), overhang_of(window)
    uneven = pool.kind == "avg" and any(map(any, overhang + (() if pool.count_include_pad else padding)))
    if uneven:
        yield "counted = np.ones_like(y)"
        yield from _padded("counted", padding, f"constant_values={int(pool.count_include_pad)}")
        yield from _padded("counted", overhang, "constant_values=0")
    for added in (padding, overhang):
        yield from _padded("y", added, f"constant_values={'-np.inf' if pool.kind == 'max' else 0}")
    yield f"y = {_windows('y', window)}.{'max' if pool.kind == 'max' else 'sum' if uneven else 'mean'}(axis=(3, 4))"
    if uneven:
        yield f"y = y / {_windows('counted', window)}.sum(axis=(3, 4))"
    yield from surplus_dropped(window)
