"""Reading images as a viewer shows them, upright and opaque, at the full depth of their samples."""

import logging
import warnings
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from convscope_core.io.loaded import ImagePage, Loaded, decoding
from convscope_core.io.rasters import PIXEL_LIMIT, Raster, check_size, chosen_page
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

# It logs libpng's warnings, which Python would print if nothing listened.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

# Listed, because Pillow would otherwise hand EPS files to Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "AVIF")
_FORMAT_NAMES = "PNG, JPEG, TIFF, WebP, GIF, BMP, PNM, AVIF or HEIC"
_TIFF_SIGNATURES = (b"II*\0", b"II+\0", b"MM\0*", b"MM\0+")
_WHITE_16 = 2**16 - 1


def read_image(
    source: Path | BinaryIO, name: str, *, page: str | int | None = None, enough: int | None = None
) -> Loaded:
    """Return one page or frame, counted from 1, as (H, W) or (C, H, W): uint8 up to 8 bits, and else floats.

    `name` is for messages. Given `enough`, a JPEG is decoded faster at a fraction of its size, down to that many
    pixels a side.
    """
    if isinstance(source, Path):
        with decoding(name), source.open("rb") as file:
            return read_image(file, name, page=page, enough=enough)
    # Pillow warns of odd metadata, and of sizes that are within our limit.
    with decoding(name), warnings.catch_warnings(action="ignore"):
        if _contents(source, 4) in _TIFF_SIGNATURES:
            from convscope_core.io.tiff import read_tiff

            return read_tiff(source, name, page)
        with _open(source, name) as image:
            check_size(name, image.height, image.width)
            # The further images in a camera's JPEG are previews, depth maps and the like.
            count = 1 if image.format == "MPO" and page is None else getattr(image, "n_frames", 1)
            frame = chosen_page(name, page, "frame", count, default=image.tell() + 1)
            image.seek(frame.number - 1)
            check_size(name, image.height, image.width)
            if enough:
                image.draft(None, (enough, enough))
            return (_deep_raster(image, source) or _raster(image)).loaded(frame)


def pillow_pixels(image: Image.Image) -> Array:
    """Return an image that is already open as its file would be read."""
    return _raster(image.copy()).loaded(ImagePage("", 1, 1, "frame")).values


def _contents(file: BinaryIO, byte_count: int = -1) -> bytes:
    """Return the start of a file, or all of it, and keep the place of whoever else is reading."""
    place = file.tell()
    file.seek(0)
    data = file.read(byte_count)
    file.seek(place)
    return data


def _open(source: BinaryIO, name: str) -> ImageFile.ImageFile:
    try:
        with suppress(UnidentifiedImageError):
            return Image.open(source, formats=_FORMATS)
        import pillow_heif  # Slow to import, and seldom needed.

        pillow_heif.register_heif_opener()
        return Image.open(source, formats=("HEIF",))
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} has too many pixels; {PIXEL_LIMIT}.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is damaged, truncated, or not a {_FORMAT_NAMES} image that can be read.") from error


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # Broken metadata should not cost the picture.
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _deep_raster(image: ImageFile.ImageFile, file: BinaryIO) -> Raster | None:
    """Decode a file of over 8 bits, which Pillow would cut short, with a library that keeps them all."""
    pixels: Array
    if image.format == "PNG" and ";16" in str(image.tile[0].args):
        from imagecodecs import apng_decode, png_decode

        pixels = apng_decode(_contents(file), image.tell()) if image.tell() else png_decode(_contents(file))
        white = _WHITE_16
    elif image.format == "PPM" and image.mode == "RGB" and (white := _pnm_white(image)) > 255:
        from netpbmfile import NetpbmFile

        pixels = NetpbmFile(file).asarray().reshape(-1, image.height, image.width, 3)[0]
    elif image.format == "AVIF" and (white := _avif_white(file)) > 255:
        from imagecodecs import avif_decode

        pixels = avif_decode(_contents(file), image.tell())
    elif image.format == "HEIF" and image.info["bit_depth"] > 8:
        from pillow_heif import open_heif

        pixels = np.asarray(open_heif(_contents(file), convert_hdr_to_8bit=False, hdr_to_16bit=False)[image.tell()])
        white = 2 ** image.info["bit_depth"] - 1
    else:
        return None
    return Raster.of_pixels(pixels, white, _orientation(image))


def _pnm_white(image: ImageFile.ImageFile) -> int:
    """Return the file's largest value, which Pillow passes to its decoder unless it is 255."""
    arguments = image.tile[0].args
    return int(arguments[-1]) if isinstance(arguments, tuple) else 255


def _avif_white(file: BinaryIO) -> int:
    """Return the largest sample. Neither decoder reports the depth, which is two flags in the AV1 configuration."""
    flags = _contents(file, 2**16).partition(b"av1C")[2][2]
    bits = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    return (1 << bits) - 1


def _raster(image: Image.Image) -> Raster:
    """Decode an image with Pillow."""
    if isinstance(image, PngImageFile) and "transparency" in image.info and image.tile[0].args in ("L;2", "L;4"):
        # Pillow brings the samples to 8 bits, but leaves the colour key at the file's depth.
        white = 3 if image.tile[0].args == "L;2" else 15
        image.info["transparency"] = (image.info["transparency"] & white) * 255 // white
    image.load()
    orientation = _orientation(image)
    if image.mode == "F" or image.mode.startswith("I"):
        return Raster(np.array(image)[None], None if image.mode == "F" else _WHITE_16, orientation=orientation)
    is_colour = not _is_gray(image)
    mode = ("RGB" if is_colour else "L") + ("A" if image.has_transparency_data else "")
    converted = image if image.mode == mode else image.convert(mode)
    bands = np.stack([np.asarray(band) for band in converted.split()])
    planes, alpha = (bands[:-1], bands[-1]) if image.has_transparency_data else (bands, None)
    return Raster(planes, white=255, alpha=alpha, is_colour=is_colour, orientation=orientation)


def _is_gray(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        palette = image.getpalette() or []
        return palette[0::3] == palette[1::3] == palette[2::3]
    return image.mode in ("1", "L", "LA")
