"""`convscope apply`: one convolution, then an optional activation and pooling."""

import os.path
import re
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import numpy as np

from convscope.cli import options
from convscope_core.document.presets import KERNELS, find_kernel
from convscope_core.explain.colouring import DISPLAY_TITLES
from convscope_core.io.atomic import check_not_an_input, check_writable
from convscope_core.io.loaded import within
from convscope_core.io.loading import read, read_array
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.io.matrices.readings import READINGS
from convscope_core.io.writing import check_suffix, matrix_text, save_array
from convscope_core.kernels.activation_table import ACTIVATION_TITLES
from convscope_core.ops.arguments import kernel_channels
from convscope_core.ops.geometry import PADDING_MODES
from convscope_core.util.arrays import Array
from convscope_core.util.errors import ChoiceNeeded, InputError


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
    add("--activation", choices=tuple(ACTIVATION_TITLES), help="applied after the convolution")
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

    from convscope.cli.filtering import Filtering

    filtering = Filtering(x, kernel, bias, arguments)
    result = filtering.written() if suffix in (None, ".csv") else filtering.computed()
    if suffix:
        save_array(arguments.output, result, to_pixels=partial(filtering.pixels, display=arguments.display or "clip"))
    else:
        _print_aligned(result)
    return 0


def _kernel(text: str, array: str | None, table: str | None) -> Array:
    """Read `--kernel` as a preset's name, else as a file's, else as the matrix itself."""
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


def _print_aligned(values: Array) -> None:
    lines = matrix_text(values, "spreadsheet").splitlines()
    width = max(len(cell) for line in lines if not line.startswith("channel") for cell in line.split())
    for line in lines:
        print(f"# {line}" if line.startswith("channel") else "  ".join(cell.rjust(width) for cell in line.split()))
