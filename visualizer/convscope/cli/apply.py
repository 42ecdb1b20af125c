"""`convscope apply`: one convolution, then an optional activation and pooling."""

import itertools
import os.path
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from convscope.cli import options
from convscope_core.document.presets import KERNELS, find_kernel
from convscope_core.explain.colouring import DISPLAY_TITLES, Display, picture, scale_range
from convscope_core.io.atomic import check_not_an_input, check_writable
from convscope_core.io.loaded import within
from convscope_core.io.loading import read, read_array
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.io.matrices.readings import READINGS
from convscope_core.io.writing import check_suffix, matrix_text, save_array
from convscope_core.ops.arguments import as_padding, as_pair, kernel_channels
from convscope_core.ops.geometry import PADDING_MODES, Window
from convscope_core.ops.op import ACTIVATION_KINDS, Activation, Pool
from convscope_core.util.arrays import Array
from convscope_core.util.errors import ChoiceNeeded, InputError

if TYPE_CHECKING:
    from convscope_core.explain.lazy_arrays import LazyArray


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = f"Presets: {', '.join(KERNELS)}. A stride, dilation or size is N or ROWS,COLUMNS."
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="an image or a matrix file")
    add("--kernel", required=True, metavar="K", help='a preset, a file, or rows such as "1 0 -1; 2 0 -2; 1 0 -1"')
    add(
        "--padding", type=options.padding, default="valid", metavar="P",
        help="N; ROWS,COLUMNS; TOP,BOTTOM,LEFT,RIGHT; or valid (the default), same, same-tf, full",
    )  # fmt: skip
    add("--padding-mode", choices=PADDING_MODES, default="zeros", help="what fills the padding (default: zeros)")
    add("--stride", type=options.pair, default=1, metavar="S", help="default: 1")
    add("--dilation", type=options.pair, default=1, metavar="D", help="default: 1")
    add("--flip", action="store_true", help="turn the kernel by 180 degrees, as mathematics does")
    add("--bias", default="0", metavar="B", help="one number, or one for each map")
    add("--activation", choices=ACTIVATION_KINDS, help="applied after the convolution")
    add("--pool", choices=("max", "avg"), help="applied last")
    add("--pool-size", type=options.pair, metavar="N", help="default: 2")
    add("--pool-stride", type=options.pair, metavar="S", help="default: the size")
    options.add_reading(parser)
    add("--kernel-array", metavar="NAME", help="as --array, for the kernel")
    add("--kernel-table", choices=READINGS, help="as --table, for the kernel")
    add("-o", "--output", type=Path, metavar="OUT", help="an .npy, .csv or .png file (default: print the matrix)")
    add("--display", choices=tuple(DISPLAY_TITLES), help="how values become a PNG's pixels (default: clip)")


def run(arguments: Namespace) -> int:
    suffix = check_suffix(arguments.output) if arguments.output else None
    if arguments.display and suffix != ".png":
        raise InputError("--display is for pictures: add -o OUT.png.")
    if not arguments.pool and (arguments.pool_size or arguments.pool_stride):
        raise InputError("--pool-size and --pool-stride need --pool max or --pool avg.")
    if arguments.output:
        check_writable(arguments.output)
        kernel_files = [] if find_kernel(arguments.kernel) else [arguments.kernel]
        check_not_an_input(arguments.output, [arguments.input, *kernel_files])
    with within("--kernel"):
        kernel = np.atleast_2d(_kernel(arguments.kernel, arguments.kernel_array, arguments.kernel_table))
    with within("--bias"):
        bias = parse_matrix(arguments.bias, table="plain").values
    loaded = read(arguments.input, **options.reading(arguments), channels=kernel_channels(kernel))
    options.announce_reading(loaded, arguments.array)
    x = loaded.values
    if suffix == ".png" and kernel.ndim == 4 and len(kernel) > 1:
        raise InputError(f"{len(kernel)} filters make {len(kernel)} maps, not one picture. Save them as .npy or .csv.")

    result = (_written if suffix in (None, ".csv") else _compute)(x, kernel, bias, arguments)
    maps = _maps(x, kernel, bias, arguments)
    if suffix:
        save_array(
            arguments.output, result, to_pixels=lambda values: _picture(values, maps, arguments.display or "clip")
        )
    else:
        _print_aligned(result)
    return 0


def _kernel(text: str, array: str | None, table: str | None) -> Array:
    if preset := find_kernel(text):
        return preset.weights
    try:
        if os.path.exists(text):  # noqa: PTH110 - Path.exists raises on a matrix too long to be a file's name.
            return read_array(text, array=array, table=table).values
        if re.fullmatch(r"[^\W\d][\w -]*|.*\.[A-Za-z]{3,4}", text):
            raise InputError(f"There is no file or preset named {text!r}. The presets are {', '.join(KERNELS)}.")
        return parse_matrix(text, table=table or "plain").values  # Nobody types row numbers.
    except ChoiceNeeded as doubt:
        raise InputError(doubt.for_command("kernel-")) from doubt


def _compute(x: Array, kernel: Array, bias: Array, arguments: Namespace) -> Array:
    from convscope_core.ops.activation import activate
    from convscope_core.ops.functional import conv2d, pool2d

    result = conv2d(x, kernel, bias, **_sliding(arguments), flip=arguments.flip, layout="chw")
    if arguments.activation:
        activate(Activation(arguments.activation), result)
    if arguments.pool:
        result = pool2d(_pool(arguments), result, "chw")
    return result


def _written(x: Array, kernel: Array, bias: Array, arguments: Namespace) -> Array:
    from convscope_core.ops.functional import conv2d_shape

    shape = conv2d_shape(x, kernel, bias, **_sliding(arguments))
    values = np.concatenate([array.written() for array in _maps(x, kernel, bias, arguments)])
    return values.reshape(*shape[:-2], *values.shape[1:])


def _sliding(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("stride", "padding", "dilation", "padding_mode")}


def _pool(arguments: Namespace) -> Pool:
    return Pool(arguments.pool, arguments.pool_size or (2, 2), arguments.pool_stride)


def _maps(x: Array, kernel: Array, bias: Array, arguments: Namespace) -> Iterator["LazyArray"]:
    """Yield each map of the result as the window has it, which knows what its cells read without their noise."""
    from convscope_core.explain.lazy_arrays import ActivationField, ConvField, PoolField, StoredArray

    stride, dilation = as_pair(arguments.stride, "stride"), as_pair(arguments.dilation, "dilation")
    window = Window.over(
        x.shape[-2:], kernel.shape[-2:], stride, as_padding(arguments.padding), dilation, arguments.padding_mode
    )
    depth = kernel.shape[-3] if kernel.ndim > 2 else 1
    filters = (kernel[..., ::-1, ::-1] if arguments.flip else kernel).reshape(-1, depth, *window.size)
    sources = map(StoredArray, x.reshape(-1, depth, *window.input_shape))
    for (source, weights), offset in zip(itertools.product(sources, filters), itertools.cycle(bias.ravel())):
        array: LazyArray = ConvField(source, window, weights, float(offset))
        if arguments.activation:
            array = ActivationField(array, Activation(arguments.activation))
        yield PoolField(array, _pool(arguments)) if arguments.pool else array


def _picture(values: Array, maps: Iterator["LazyArray"], display: Display) -> Array:
    if display == "clip":
        return picture(values, display)
    arrays = list(maps)

    def exact(value: float) -> float:
        index, row, column = np.unravel_index(np.argmax(values == value), (len(arrays), *values.shape[-2:]))
        return float(arrays[index].cell(int(row), int(column)).shown[0])

    data = None
    if any(array.data for array in arrays):
        data = np.concatenate([(array.data or array).whole() for array in arrays]).reshape(values.shape)
    return picture(values, display, scale_range(values, data, exact, max(array.bound for array in arrays)))


def _print_aligned(values: Array) -> None:
    lines = matrix_text(values, "spreadsheet").splitlines()
    width = max(len(cell) for line in lines if not line.startswith("channel") for cell in line.split())
    for line in lines:
        print(f"# {line}" if line.startswith("channel") else "  ".join(cell.rjust(width) for cell in line.split()))
