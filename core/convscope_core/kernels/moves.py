"""Loops that move values and compute nothing."""

from convscope_core.kernels.compiler import compiled, inlined, unsigned
from convscope_core.kernels.simd import copy, copy_four_apart, load, store, transpose_eight, zero_bytes
from convscope_core.util.arrays import Array

SHORT_PACKED_ROW = 128


@inlined
def _fill_with_zeros(target: Array, at: int, count: int) -> None:
    # The commonest padding is one cell, which is not worth the call that LLVM makes of the loop.
    target[unsigned(at)] = 0
    for i in range(1, count):
        target[unsigned(at + i)] = 0


@inlined
def _copy(source: Array, read_at: int, target: Array, write_at: int, count: int) -> None:
    """A few cells go as two pieces of a fixed length, which may overlap. That spares a call."""
    if 4 <= count <= 8:
        copy(source, read_at, target, write_at, 4)
        copy(source, read_at + count - 4, target, write_at + count - 4, 4)
    elif 8 < count <= 16:
        copy(source, read_at, target, write_at, 8)
        copy(source, read_at + count - 8, target, write_at + count - 8, 8)
    else:
        copy(source, read_at, target, write_at, count)


@inlined
def _copy_every(step: int, source: Array, read_at: int, target: Array, write_at: int, count: int) -> None:
    if step == 2 and count >= 4:
        for start in range(0, count, 4):
            i = min(start, count - 4)
            copy_four_apart(source, read_at + 2 * i, target, write_at + i)
    else:
        for i in range(count):
            target[unsigned(write_at + i)] = source[unsigned(read_at + i * step)]


@inlined
def _add(source: Array, read_at: int, target: Array, write_at: int, count: int) -> None:
    zero = zero_bytes(target, 32)
    whole = count - count % len(zero)
    for i in range(0, whole, len(zero)):
        store(
            load(zero, target, write_at + i, None) + load(zero, source, read_at + i, None), target, write_at + i, None
        )
    for i in range(whole, count):
        target[unsigned(write_at + i)] += source[unsigned(read_at + i)]


@compiled
def gather(x: Array, rows: Array, runs: Array, step: int, lanes: int, packed: Array) -> None:
    """Copy x (C, H, W·lanes) into `packed` (C, rows, length), padded and rearranged.

    `rows` names the source of each packed row. A run (to, source, count) fills `count` columns from every `step`-th
    column of the source. A negative source means zeros. `packed` may hold further copies of all the channels,
    and then a run reaches one by a `to` that lies beyond its own row.
    """
    pixels, cells = x.ravel(), packed.ravel()
    # Short rows go a run at a time, which settles how to copy it once for all of them.
    rows_at_once = rows.size if packed.shape[2] <= SHORT_PACKED_ROW else 1
    for channel in range(x.shape[0]):
        for top in range(0, rows.size, rows_at_once):
            for run in range(runs.shape[0]):
                count = runs[run, 2]
                to = (channel * packed.shape[1] + top) * packed.shape[2] + runs[run, 0] * lanes
                first = channel * x.shape[1] * x.shape[2] + runs[run, 1] * lanes
                is_padding = runs[run, 1] < 0
                for row in range(top, top + rows_at_once):
                    source = first + rows[unsigned(row)] * x.shape[2]
                    if is_padding or rows[unsigned(row)] < 0:
                        _fill_with_zeros(cells, to, count * lanes)
                    elif step == 1:
                        _copy(pixels, source, cells, to, count * lanes)
                    elif lanes > 1:
                        for i in range(count):
                            copy(pixels, source + i * lanes * step, cells, to + i * lanes, lanes)
                    else:
                        _copy_every(step, pixels, source, cells, to, count)
                    to += packed.shape[2]


@compiled
def gather_backward(x: Array, rows: Array, runs: Array, step: int, lanes: int, packed: Array) -> None:
    """Add each packed cell to the cell of x that `gather` would have copied it from."""
    pixels, cells = x.ravel(), packed.ravel()
    for channel in range(x.shape[0]):
        for row in range(rows.size):
            line = (channel * packed.shape[1] + row) * packed.shape[2]
            source_line = (channel * x.shape[1] + rows[row]) * x.shape[2]
            for run in range(runs.shape[0]):
                to, source, count = line + runs[run, 0] * lanes, source_line + runs[run, 1] * lanes, runs[run, 2]
                if runs[run, 1] < 0 or rows[row] < 0:
                    continue
                if step == 1:
                    _add(cells, to, pixels, source, count * lanes)
                elif lanes > 1:
                    for i in range(count):
                        _add(cells, to + i * lanes, pixels, source + i * lanes * step, lanes)
                else:
                    for i in range(count):
                        pixels[unsigned(source + i * step)] += cells[unsigned(to + i)]


@compiled
def clear(values: Array) -> None:
    for i in range(values.size):
        values[i] = 0


@compiled
def assign(source: Array, target: Array) -> None:
    """Copy `source` into `target`, unless they are one array."""
    if source.ctypes.data != target.ctypes.data:
        copy(source, 0, target, 0, target.size)


@compiled
def transpose(source: Array, target: Array) -> None:
    rows, columns = source.shape
    whole_rows, whole_columns = rows - rows % 8, columns - columns % 8
    for row in range(0, whole_rows, 8):
        for column in range(0, whole_columns, 8):
            transpose_eight(source, row * columns + column, columns, target, column * rows + row, rows)
    for row in range(rows):
        for column in range(whole_columns if row < whole_rows else 0, columns):
            target[unsigned(column), unsigned(row)] = source[unsigned(row), unsigned(column)]


@compiled
def assemble(images: Array, chosen: Array, scaling: Array, out: Array) -> None:
    """Prepare uint8 images (count, C, H, W) into the rows of `out`.

    `chosen` holds an image's number and how far to shift it down and across, for each row. `scaling` holds a factor
    and an offset for each channel.
    """
    _, channels, height, width = images.shape
    for lane in range(len(out)):
        image, down, across, line = images[chosen[lane, 0]], chosen[lane, 1], chosen[lane, 2], out[lane]
        for channel in range(channels):
            factor, offset, pixels, first = (
                scaling[channel, 0],
                scaling[channel, 1],
                image[channel].ravel(),
                channel * height * width,
            )
            if down == across == 0:
                for i in range(height * width):
                    line[unsigned(first + i)] = out.dtype.type(pixels[unsigned(i)]) * factor + offset
                continue
            # A shifted image repeats its edge.
            for row in range(height):
                for column in range(width):
                    at = min(max(row - down, 0), height - 1) * width + min(max(column - across, 0), width - 1)
                    line[unsigned(first + row * width + column)] = (
                        out.dtype.type(pixels[unsigned(at)]) * factor + offset
                    )
