"""Loops that move values and compute nothing."""

from convscope_core.arrays import Array
from convscope_core.loops.compiler import compiled, unsigned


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
    for block in range(0, source.shape[0], 64):
        for row in range(source.shape[1]):
            for column in range(block, min(block + 64, source.shape[0])):
                target[unsigned(row), unsigned(column)] = source[unsigned(column), unsigned(row)]


@compiled
def assemble(images: Array, chosen: Array, scaling: Array, x: Array) -> None:
    """Lay uint8 images (count, C, H, W) side by side in x (C, H, W, lanes).

    `chosen` holds an image's number and how far to shift it down and across, for each lane; a negative number leaves
    the lane alone. `scaling` holds a factor and an offset for each channel.
    """
    channels, height, width, lanes = x.shape
    for channel in range(channels):
        factor, offset = scaling[channel, 0], scaling[channel, 1]
        for row in range(height):
            line = x[channel, row]
            for lane in range(lanes):
                image, down, across = chosen[lane, 0], chosen[lane, 1], chosen[lane, 2]
                if image < 0:
                    continue
                # A shifted image repeats its edge.
                pixels = images[image, channel, min(max(row - down, 0), height - 1)]
                for column in range(width):
                    source = min(max(column - across, 0), width - 1) if across else column
                    line[unsigned(column), unsigned(lane)] = x.dtype.type(pixels[unsigned(source)]) * factor + offset
