"""Finding what was drawn in a picture, whether on a clean canvas or on unevenly lit paper."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageFilter

from convscope_core.data.resizing import as_bytes, resized
from convscope_core.util.arrays import Array

PLAIN_TOLERANCE = 4
"""Gray levels by which a plain background may vary."""
FAINTEST_INK = 16
_PAPER_SIDE = 64


def border(images: Array) -> Array:
    """Return the outermost pixels, along one last axis."""
    return np.concatenate((images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]), axis=-1)


def find_ink(planes: Array, *, strokes: bool) -> Array | None:
    """Return how far float32 (C, H, W) stands out from its background, up to 1 and cropped. None if it is blank."""
    edge = border(planes)
    paper = np.sort(edge)[:, edge.shape[1] // 2, None]
    if np.mean(abs(edge - paper) <= PLAIN_TOLERANCE) > 0.7:
        ink = planes - paper[..., None]
        grain = 0.04
        if ink.sum() < 0:
            ink = -ink
    else:
        ink = _ink_on_paper(planes, strokes)
        grain = 0.3
    strength = ink.mean(axis=0)
    peak = strength.max()
    if peak < FAINTEST_INK:
        return None
    marked = strength > grain * peak
    rows = _span(marked.sum(axis=1))
    columns = _span(marked[rows].sum(axis=0))
    ink = np.maximum(ink[:, rows, columns], 0) * marked[rows, columns]
    return np.asarray(ink / ink.mean(axis=0).max())


def _span(counts: Array) -> slice:
    """Return the range that holds the marks, without specks that lie apart from them."""
    filled = np.flatnonzero(counts)
    starts = np.flatnonzero(np.diff(filled, prepend=-2) > 1)
    sizes = np.add.reduceat(counts[filled], starts)
    kept = filled[np.repeat(sizes >= 0.05 * sizes.max(), np.diff(starts, append=len(filled)))]
    return slice(kept[0], kept[-1] + 1)


def _ink_on_paper(planes: Array, strokes: bool) -> Array:
    """Return how far each pixel stands out from unevenly lit paper, whether it is darker or lighter."""
    small = resized(planes, _PAPER_SIDE, _PAPER_SIDE)
    gray = small.mean(axis=0)
    # A stroke stands out from its neighbourhood, however the light falls; a solid object only from the border.
    around = Image.fromarray(as_bytes(gray)).filter(ImageFilter.BoxBlur(4)) if strokes else np.median(border(gray))
    if np.sum((gray - np.asarray(around)) ** 3) > 0:
        planes, small = 255 - planes, 255 - small
    return np.asarray(resized(_bare_paper(small), *planes.shape[1:]) - planes)


def _bare_paper(planes: Array) -> Array:
    """Fill every dark hollow that is cut off from the border. Shadows reach the border, and so they stay."""
    paper = np.full_like(planes, 255)
    for side in (np.s_[:, 0], np.s_[:, -1], np.s_[:, :, 0], np.s_[:, :, -1]):
        # The median bridges a stroke that runs off the edge.
        windows = sliding_window_view(np.pad(planes[side], ((0, 0), (8, 8)), "edge"), 17, axis=1)
        paper[side] = np.median(windows, axis=2)
    for _ in range(_PAPER_SIDE):
        beside = np.minimum.reduce((paper[:, :-2, 1:-1], paper[:, 2:, 1:-1], paper[:, 1:-1, :-2], paper[:, 1:-1, 2:]))
        paper[:, 1:-1, 1:-1] = np.maximum(planes[:, 1:-1, 1:-1], np.minimum(beside, paper[:, 1:-1, 1:-1]))
    return paper


def stroke_width(ink: Array) -> float:
    """Return the mean width of the strokes in (H, W): twice their area over their perimeter."""
    padded = np.zeros((ink.shape[0] + 2, ink.shape[1] + 2), np.float32)
    padded[1:-1, 1:-1] = ink
    down = padded[1:, 1:] - padded[:-1, 1:]
    across = padded[1:, 1:] - padded[1:, :-1]
    return float(2 * ink.sum() / np.sqrt(down * down + across * across).sum())


def thickened(ink: Array, pixels: int) -> Array:
    """Widen the strokes of (C, H, W), and the array with them, by this many pixels."""
    for _ in range(2):
        channels, rows, columns = ink.shape
        wider = np.zeros((channels, rows + pixels, columns), np.float32)
        for shift in range(pixels + 1):
            np.maximum(wider[:, shift : shift + rows], ink, out=wider[:, shift : shift + rows])
        ink = np.ascontiguousarray(wider.swapaxes(1, 2))
    return ink
