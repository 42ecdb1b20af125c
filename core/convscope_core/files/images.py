"""Reading images as a viewer shows them: upright, over white, first frame."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from convscope_core.arrays import Array
from convscope_core.errors import InputError
from convscope_core.files.loaded import Loaded, decoding
from convscope_core.limits import MAX_PIXELS

# Listed, because Pillow would otherwise hand EPS files to Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_FORMAT_NAMES = "PNG, JPEG, TIFF, WebP, GIF, BMP, PNM, AVIF or HEIC"
_LIMIT = f"the limit is {MAX_PIXELS // 10**6} megapixels"
_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(source: Path | BinaryIO, name: str, *, enough: int | None = None) -> Loaded:
    """Return (H, W) or (3, H, W): uint8, or float32 for deep gray and float images. `name` is for messages.

    Given `enough`, a JPEG is decoded faster at a fraction of its size, down to that many pixels a side.
    """
    if isinstance(source, Path):
        # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that lies on its side.
        with decoding(name), source.open("rb") as file:
            return read_image(file, name, enough=enough)
    # Pillow warns of odd metadata, and of sizes that are within our limit.
    with decoding(name), warnings.catch_warnings(action="ignore"), _open(source, name) as image:
        if image.width * image.height > MAX_PIXELS:
            raise InputError(f"{name} is {image.width:,} × {image.height:,} pixels; {_LIMIT}.")
        if enough:
            image.draft(None, (enough, enough))
        # How a PNG packs its samples, which Pillow forgets once it has loaded them.
        packing = str(image.tile[0].args) if image.format == "PNG" else ""
        upright = _upright(image)
        if image.mode == "F":
            return Loaded(np.array(upright), is_image=False)
        deep = image.mode.startswith("I")
        values = _deep_gray(np.asarray(upright), image) if deep else _eight_bit(upright, packing)
        return Loaded(values, is_image=True)


def _open(source: BinaryIO, name: str) -> ImageFile.ImageFile:
    try:
        with suppress(UnidentifiedImageError):
            return Image.open(source, formats=_FORMATS)
        import pillow_heif  # Slow to import, and seldom needed.

        pillow_heif.register_heif_opener()
        return Image.open(source, formats=("HEIF",))
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} has too many pixels; {_LIMIT}.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is damaged, truncated, or not a {_FORMAT_NAMES} image that can be read.") from error


def _upright(image: Image.Image) -> Image.Image:
    image.load()  # First, since a TIFF turns itself as it loads and then drops the tag.
    turn = None
    with suppress(Exception):  # Broken metadata should not cost the picture.
        turn = _TURN_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _deep_gray(samples: Array, image: Image.Image) -> Array:
    white = 2**16 - 1
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        bits = image.tag_v2[TiffImagePlugin.BITSPERSAMPLE][0]
        signed = image.tag_v2.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] == 2
        white = 2 ** (bits - signed) - 1
        if bits == 32 and not signed:
            samples = samples.view(np.uint32)  # Pillow holds them as signed.
        if image.tag_v2.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0:
            samples = white - samples  # Zero is white, which Pillow undoes only up to 8 bits.
    values = samples.astype(np.float32)
    values /= white / 255
    if "transparency" in image.info:
        values[samples == image.info["transparency"]] = 255
    return values


def _eight_bit(image: Image.Image, packing: str) -> Array:
    if "transparency" in image.info:
        # Pillow brings the samples to 8 bits, but leaves the colour key at the file's depth.
        key = image.info["transparency"]
        if packing == "RGB;16B":
            image.info["transparency"] = tuple(part >> 8 for part in key)
        elif packing in ("L;2", "L;4"):
            white = 2 ** int(packing[-1]) - 1
            image.info["transparency"] = (key & white) * 255 // white
    mode = "L" if _is_gray(image) or packing.startswith("LA") else "RGB"
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    if image.mode != mode:
        image = image.convert(mode)
    if mode == "L":
        return np.array(image)
    return np.stack([np.asarray(band) for band in image.split()])


def _is_gray(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        palette = image.getpalette() or []
        return palette[0::3] == palette[1::3] == palette[2::3]
    return image.mode in ("1", "L", "LA")
