"""What every image decoder shares: the limits, choosing a page, and turning samples into an upright, opaque picture."""

import math
from dataclasses import dataclass

import numpy as np

from convscope_core.io.loaded import ImagePage, Loaded
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError
from convscope_core.util.limits import MAX_PIXELS, check_memory

PIXEL_LIMIT = f"the limit is {MAX_PIXELS // 10**6} megapixels"
_BACKGROUNDS = (1, 0, 128 / 255)
"""White, black and gray, in order of preference."""
_FAINT = 0.1
_SUBSTANTIAL = 0.1
_JUDGED_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Raster:
    """An image's samples, as its file holds them."""

    planes: Array
    """The channels as (C, H, W), without alpha."""
    white: int | None
    """The sample that stands for full brightness. With None, the samples keep their values."""
    alpha: Array | None = None
    """The opacity as (H, W), on the scale of the samples."""
    is_colour: bool = False
    is_premultiplied: bool = False
    orientation: int = 1
    """How the picture is turned, as EXIF and TIFF number it."""

    @classmethod
    def of_pixels(cls, pixels: Array, white: int, orientation: int = 1) -> "Raster":
        """Take gray or RGB, with or without alpha, as (H, W) or (H, W, samples)."""
        planes = np.moveaxis(np.atleast_3d(pixels), -1, 0)
        count = 3 if len(planes) > 2 else 1
        alpha = planes[count] if len(planes) > count else None
        return cls(planes[:count], white, alpha, is_colour=count == 3, orientation=orientation)

    def loaded(self, page: ImagePage) -> Loaded:
        """Return the picture upright and opaque."""
        opaque = self.scaled() if self.alpha is None else self._flattened(self.alpha)
        values = _upright(opaque, self.orientation)
        values = np.ascontiguousarray(values[0] if len(values) == 1 else values)
        return Loaded(values, is_image=self.white is not None, is_colour=self.is_colour, page=page)

    def scaled(self) -> Array:
        """Return the planes on a 0..255 scale: as bytes if they have up to 8 bits, else as floats."""
        if self.white is None:
            return self.planes.astype(np.promote_types(self.planes.dtype, np.float32), copy=False)
        if self.white <= 255 and self.planes.dtype.kind in "bu":
            if self.white == 255:
                return self.planes.astype(np.uint8, copy=False)
            return np.linspace(0, 255, self.white + 1).round().astype(np.uint8).take(self.planes)
        values = self.planes.astype(np.float32, order="C")
        values /= self.white / 255
        return values

    def _flattened(self, alpha: Array) -> Array:
        """Lay the picture over a plain background."""
        values = self.scaled()
        opaque = self.white or 1
        if alpha.min() >= opaque:
            return values
        white = 255 if self.white else 1
        coverage = np.divide(alpha, opaque, dtype=np.float32)
        behind = (1 - coverage) * (white * self._background(values, coverage, white))
        flat = np.empty(values.shape, values.dtype)
        for plane, result in zip(values, flat, strict=True):
            blend = (plane if self.is_premultiplied else plane * coverage) + behind
            result[:] = blend.round().clip(0, 255) if values.dtype == np.uint8 else blend
        return flat

    def _background(self, values: Array, coverage: Array, white: int) -> float:
        """Return the first shade on which little of the picture's outline vanishes, or else the best."""
        step = math.ceil(max(coverage.shape) / _JUDGED_SIDE)
        coverage = coverage[::step, ::step]
        light = values[:, ::step, ::step] / np.float32(white)
        if not self.is_premultiplied:
            light = light * coverage
        solid = coverage > coverage.max() / 2
        outline = solid & _grown(~solid)
        losses = {}
        for shade in _BACKGROUNDS:
            shows = np.abs(light - shade * coverage).max(axis=0) > _FAINT * coverage.max()
            # A thin fringe round something that shows is no loss.
            losses[shade] = np.count_nonzero(outline & ~_grown(_grown(shows)))
            if losses[shade] <= _SUBSTANTIAL * np.count_nonzero(outline):
                return shade
        return min(losses, key=losses.__getitem__)


def _grown(mask: Array) -> Array:
    """Widen a mask by one pixel all round."""
    padded = np.pad(mask, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    grown: Array = rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]
    return grown


def _upright(planes: Array, orientation: int) -> Array:
    if orientation in (5, 6, 7, 8):
        planes = planes.swapaxes(1, 2)
    if orientation in (2, 3, 6, 7):
        planes = planes[:, :, ::-1]
    if orientation in (3, 4, 7, 8):
        planes = planes[:, ::-1]
    return planes


def check_size(name: str, height: int, width: int, bytes_per_pixel: int = 1) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{name} is {width:,} × {height:,} pixels; {PIXEL_LIMIT}.")
    check_memory(height * width * bytes_per_pixel, name)


def chosen_page(name: str, wanted: str | int | None, noun: str, count: int, default: int = 1) -> ImagePage:
    """Return the page or frame that is wanted, or refuse a number that the file does not have."""
    if wanted is None:
        return ImagePage(name, default, count, noun)
    if not (str(wanted).isdecimal() and 1 <= int(wanted) <= count):
        holds = f"its {noun}s are numbered from 1 to {count:,}" if count > 1 else "it holds one image"
        raise InputError(f"{name} has no {noun} “{wanted}”: {holds}.")
    return ImagePage(name, int(wanted), count, noun)
