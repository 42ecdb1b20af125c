"""Writing a GIF frame by frame, each with only the pixels that changed. Pillow's own writer holds every frame."""

import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from convscope_core.util.arrays import Array

TRANSPARENT = 255
EXACT_COLOURS = 64
"""How many of the commonest colours are kept exactly. Otherwise flat areas would show where they were repainted."""
LONGEST_DELAY = 600_000
"""The most milliseconds that one frame stays."""
_LOOP_FOREVER = b"!\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"


def write_gif(file: BinaryIO, frames: Iterable[Array], size: tuple[int, int], rate: int) -> None:
    """Write (H, W, 3) frames as a GIF that loops. `rate` is in frames a second."""
    file.write(b"GIF89a" + struct.pack("<HHBBB", *size, 0x70, 0, 0) + _LOOP_FOREVER)
    shown: Array | None = None
    changed = np.ones(size[::-1], bool)
    milliseconds = 0
    for frame in frames:
        # A frame is written only once it is known how long it stays.
        if shown is not None and (milliseconds >= LONGEST_DELAY or not np.array_equal(frame, shown)):
            _write_frame(file, shown, changed, milliseconds)
            differs = frame != shown
            changed = differs[..., 0] | differs[..., 1] | differs[..., 2]
            milliseconds = 0
            if not changed.any():
                changed[0, 0] = True  # A frame needs at least one pixel.
        shown = frame
        milliseconds = milliseconds + 1000 // rate
    assert shown is not None
    _write_frame(file, shown, changed, milliseconds)
    file.write(b";")


def _write_frame(file: BinaryIO, frame: Array, changed: Array, milliseconds: int) -> None:
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    indices = np.full(changed[box].shape, TRANSPARENT, np.uint8)
    palette, indices[changed[box]] = _quantised(frame[box][changed[box]])
    image = Image.fromarray(indices)
    image.putpalette(palette.ljust(3 * 256, b"\0"))
    settings = {"duration": milliseconds, "transparency": TRANSPARENT, "disposal": 1, "include_color_table": True}
    chunks = GifImagePlugin.getdata(image, (int(columns[0]), int(rows[0])), **settings)
    file.writelines(chunks)
    chunks.clear()  # The list belongs to a class, which only the cycle collector frees.


def _quantised(pixels: Array) -> tuple[bytes, Array]:
    """Return a palette for (N, 3) pixels, and each one's place in it. Nothing is dithered, which keeps type crisp."""
    packed = np.pad(pixels, ((0, 0), (0, 1))).view(np.uint32).ravel()
    distinct, which, counts = np.unique(packed, return_inverse=True, return_counts=True)
    colours = distinct.view(np.uint8).reshape(-1, 4)[:, :3]
    if len(colours) <= TRANSPARENT:
        return colours.tobytes(), which
    exact, others = np.split(np.argsort(-counts), [EXACT_COLOURS])
    merged = Image.fromarray(colours[others][None]).quantize(TRANSPARENT - EXACT_COLOURS)
    places = np.empty(len(colours), np.uint8)
    places[exact] = np.arange(EXACT_COLOURS)
    places[others] = EXACT_COLOURS + np.asarray(merged)[0]
    return colours[exact].tobytes() + bytes(merged.getpalette() or ()), places[which]
