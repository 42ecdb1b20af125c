"""The stages of a snippet, in PyTorch. Each takes `y`, of maps × rows × columns, and replaces it."""

from collections.abc import Iterator

from convscope_core.document.document import Document
from convscope_core.formats.codegen.numpy_code import PAD_MODES, cropping, overhang_of, padding_of, surplus_dropped
from convscope_core.ops.geometry import Pair, Window
from convscope_core.ops.pool import Pool

IMPORTS = "import numpy as np\nimport torch\nimport torch.nn.functional as F"
ACTIVATIONS = {
    "relu": "y = F.relu(y)",
    "leaky_relu": "y = F.leaky_relu(y, {slope})",
    "sigmoid": "y = torch.sigmoid(y)",
    "tanh": "y = torch.tanh(y)",
}


def _keywords(window: Window, padding: Pair = (0, 0), output_padding: Pair = (0, 0)) -> str:
    """Write the stride, and those other settings that are not PyTorch's defaults."""
    down, across = window.axes
    dilation = (down.dilation, across.dilation)
    return (
        f"stride={(down.stride, across.stride)}"
        + f", padding={padding}" * any(padding)
        + f", output_padding={output_padding}" * any(output_padding)
        + f", dilation={dilation}" * (dilation != (1, 1))
    )


def _even_padding(window: Window) -> Pair | None:
    even = all(axis.before == axis.after and axis.mode == "zeros" for axis in window.axes)
    return (window.rows.before, window.columns.before) if even else None


def _padded(name: str, padding: tuple[Pair, Pair], how: str) -> Iterator[str]:
    if any(map(any, padding)):
        yield f"{name} = F.pad({name}, {(*padding[1], *padding[0])}, {how})"


def start(document: Document) -> Iterator[str]:
    yield "y = torch.from_numpy(x)"
    if document.convolves:
        yield "kernels, bias = torch.from_numpy(kernels), torch.from_numpy(bias)"


def convolution(document: Document, window: Window) -> Iterator[str]:
    sliding, even, separately = document.sliding, _even_padding(window), document.bank.depth < document.channels
    batch = "y[:, None]" if separately else "y"
    if sliding.flip:
        yield "kernels = kernels.flip(2, 3)"
    if sliding.transposed:
        keywords = _keywords(window, even or (0, 0), sliding.output_padding)
        crop = "" if even else cropping(window)
        yield f"y = F.conv_transpose2d({batch}, kernels.transpose(0, 1), bias, {keywords}){crop}"
    else:
        mode = sliding.padding_mode
        if mode == "symmetric" or (mode != "zeros" and any(max(a.before, a.after) >= a.size for a in window.axes)):
            padded = f'np.pad(x, {((0, 0), *padding_of(window))}, "{PAD_MODES[mode]}")'
            yield f"y = torch.from_numpy({padded})  # F.pad cannot do this."
        elif not even:
            yield from _padded("y", padding_of(window), f'"{mode.replace("zeros", "constant")}"')
        yield f"y = F.conv2d({batch}, kernels, bias, {_keywords(window, even or (0, 0))})"
    if separately:
        yield "y = y.transpose(0, 1).flatten(0, 1)  # Each filter ran over each channel on its own."


def pooling(pool: Pool, window: Window) -> Iterator[str]:
    even, is_max = _even_padding(window), pool.kind == "max"
    if even and all(axis.before <= axis.taps // 2 for axis in window.axes) and (is_max or pool.dilation == (1, 1)):
        flags = ", ceil_mode=True" * pool.ceil_mode
        flags += ", count_include_pad=False" * (not is_max and not pool.count_include_pad)
        yield f"y = F.{pool.kind}_pool2d(y, {pool.size}, {_keywords(window, even)}{flags})"
        return
    # PyTorch's own pooling cannot pad or dilate like this.
    if not is_max:
        yield "counted = torch.ones_like(y)"
        yield from _padded("counted", padding_of(window), f"value={int(pool.count_include_pad)}")
        yield from _padded("counted", overhang_of(window), "value=0")
    for added in (padding_of(window), overhang_of(window)):
        yield from _padded("y", added, f"value={'-torch.inf' if is_max else 0}")
    if is_max:
        yield f"y = F.max_pool2d(y, {pool.size}, {_keywords(window)})"
    else:
        yield f"ones = y.new_ones{(1, 1, *pool.size)}"
        yield f"total, count = (F.conv2d(each[:, None], ones, {_keywords(window)}) for each in (y, counted))"
        yield "y = (total / count)[:, 0]"
    yield from surplus_dropped(window)
