"""Loops that move values and compute nothing."""

from convscope_core.arrays import Array
from convscope_core.loops.compiler import compiled, unsigned
from convscope_core.loops.simd import transpose_eight


@compiled
def gather(x: Array, rows: Array, runs: Array, step: int, lanes: int, staged: Array) -> None:
    """Copy x (C, H, W·lanes) into `staged` (C, rows, length), padded and rearranged.

    `rows` names the source of each staged row. A run (to, source, count) fills `count` columns from every `step`-th
    column of the source. A negative source means zeros.
    """
    for channel in range(x.shape[0]):
        for row in range(rows.size):
            line, pixels = staged[channel, row], x[channel, max(rows[row], 0)]
            for run in range(runs.shape[0]):
                to, source, count = runs[run, 0] * lanes, runs[run, 1] * lanes, runs[run, 2]
                if source < 0 or rows[row] < 0:
                    for i in range(count * lanes):
                        line[unsigned(to + i)] = 0
                elif step == 1:
                    for i in range(count * lanes):
                        line[unsigned(to + i)] = pixels[unsigned(source + i)]
                else:
                    for lane in range(lanes):
                        for i in range(count):
                            line[unsigned(to + lane + i * lanes)] = pixels[unsigned(source + lane + i * lanes * step)]


@compiled
def gather_backward(x: Array, rows: Array, runs: Array, step: int, lanes: int, staged: Array) -> None:
    """Add each staged cell to the cell of x that `gather` would have copied it from."""
    for channel in range(x.shape[0]):
        for row in range(rows.size):
            line, pixels = staged[channel, row], x[channel, max(rows[row], 0)]
            for run in range(runs.shape[0]):
                to, source, count = runs[run, 0] * lanes, runs[run, 1] * lanes, runs[run, 2]
                if source < 0 or rows[row] < 0:
                    continue
                if step == 1:
                    for i in range(count * lanes):
                        pixels[unsigned(source + i)] += line[unsigned(to + i)]
                else:
                    for lane in range(lanes):
                        for i in range(count):
                            pixels[unsigned(source + lane + i * lanes * step)] += line[unsigned(to + lane + i * lanes)]


@compiled
def clear(values: Array) -> None:
    for i in range(values.size):
        values[i] = 0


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
