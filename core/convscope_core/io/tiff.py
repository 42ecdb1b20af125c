"""Reading one page of a TIFF, with all of its channels."""

import logging
import math
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR, TiffFile, TiffPage, TiffPageSeries

from convscope_core.io.loaded import Loaded
from convscope_core.io.rasters import Raster, check_size, chosen_page
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

# It logs each oddity in a file's metadata, which Python would print if nothing listened.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_FEW_BANDS = 16
_COREL_ALPHA = 999
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA, _COREL_ALPHA)


@dataclass(frozen=True)
class _Picture:
    """What a person calls a page. ImageJ and OME files keep each of its channels in a directory of its own."""

    series: TiffPageSeries
    directories: list[int]
    """The places of its directories in the series."""
    depth: int
    """Its place in a directory that holds a volume."""


def read_tiff(file: BinaryIO, name: str, wanted: str | int | None) -> Loaded:
    with _open(file) as tiff:
        pictures = _pictures(tiff)
        if not pictures:
            raise InputError(f"{name} is damaged or truncated: it holds no image.")
        if wanted is None and _may_be_bands(tiff):
            return _bare_array(tiff.series[0], name)
        page = chosen_page(name, wanted, "page", len(pictures))
        picture = pictures[page.number - 1]
        header = picture.series.keyframe
        if header.dtype is None or header.dtype.kind not in "biuf":
            raise InputError(f"{name} holds {header.bitspersample}-bit samples that are not plain real numbers.")
        sample_count = len(picture.directories) * header.samplesperpixel * header.imagedepth
        check_size(name, header.imagelength, header.imagewidth, sample_count * max(header.dtype.itemsize, 4))
        if header.is_tiled:
            check_size(f"A tile of {name}", header.tilelength, header.tilewidth, header.tiledepth * sample_count)
        if _needs_colour_conversion(header):
            return _converted(file, picture).loaded(page)
        channels = [_samples(tiff, picture, directory) for directory in picture.directories]
        if len(channels) > 1 or _is_four_bands(picture.series):
            return Raster(np.concatenate(channels), _white(header), orientation=_orientation(header)).loaded(page)
        return _interpreted(channels[0], header, is_imagej=tiff.is_imagej).loaded(page)


def _open(file: BinaryIO) -> TiffFile:
    """Open a file. If OME metadata describes images in other files, take its own pages as they come."""
    file.seek(0)
    tiff = TiffFile(file, _multifile=False)
    if tiff.is_ome and any(directory is None for series in tiff.series for directory in series):
        file.seek(0)
        return TiffFile(file, is_ome=False, is_mmstack=False, is_imagej=False)
    return tiff


def _may_be_bands(tiff: TiffFile) -> bool:
    """Say whether the pages may be rows: tifffile saves an H × W × 5 array as H pages of W × 5, with no axes named."""
    series = tiff.series[0]
    is_bare = len(tiff.series) == 1 and series.kind == "shaped" and series.axes == "QYX"
    if not is_bare or series.dtype.kind not in "biuf":
        return False
    # Only a sliver is no page: a stack of 90 × 28 is a stack.
    *sides, bands = series.shape
    return min(sides) >= (3 if bands <= _FEW_BANDS else 8) * bands


def _is_four_bands(series: TiffPageSeries) -> bool:
    """Say whether "RGBA" is likelier to be measurements. tifffile gives that label to any axis of 4."""
    header = series.keyframe
    is_rgba = header.photometric == PHOTOMETRIC.RGB and header.extrasamples == (EXTRASAMPLE.UNASSALPHA,)
    return is_rgba and series.kind == "shaped" and series.dtype != np.uint8


def _bare_array(series: TiffPageSeries, name: str) -> Loaded:
    """Return a series with its axes as they are, for the rule of layouts to ask about."""
    rows, columns, bands = series.shape
    check_size(name, rows, columns, bands * max(series.dtype.itemsize, 4))
    white = _white(series.keyframe)
    return Loaded(Raster(series.asarray(), white).scaled(), is_image=white is not None)


def _pictures(tiff: TiffFile) -> list[_Picture]:
    """List the pages, without thumbnails, masks and the smaller levels of a pyramid."""
    main = [series for series in tiff.series if not (series.keyframe.is_reduced or series.keyframe.is_mask)]
    pictures = [picture for series in main or tiff.series for picture in _pictures_in(series)]
    if all(series.kind == "generic" for series in main):
        # tifffile has grouped the pages by their size.
        pictures.sort(key=lambda picture: _directory(picture).treeindex)
    return pictures


def _pictures_in(series: TiffPageSeries) -> list[_Picture]:
    if not series.size:
        return []
    count = series.size // series.keyframe.size
    directories = np.arange(count)[:, None]
    channel_axis = series.axes.find("C")
    is_rgb = series.keyframe.photometric == PHOTOMETRIC.RGB
    if channel_axis >= 0 and not is_rgb and count % math.prod(outer := series.shape[: channel_axis + 1]) == 0:
        channel_count = outer[-1]
        by_channel = directories.reshape(-1, channel_count, count // math.prod(outer))
        directories = by_channel.swapaxes(1, 2).reshape(-1, channel_count)
    depths = range(series.keyframe.imagedepth)
    return [_Picture(series, channels, depth) for channels in directories.tolist() for depth in depths]


def _directory(picture: _Picture) -> TiffPage:
    directory = picture.series[picture.directories[0]]
    assert directory is not None
    return directory.aspage()


def _samples(tiff: TiffFile, picture: _Picture, place: int) -> Array:
    """Return a directory's samples as (samples, H, W)."""
    series = picture.series
    header = series.keyframe
    if series.is_truncated and series.dataoffset is not None:
        # ImageJ writes a large stack as one directory, with all the planes in a row behind it.
        offset = series.dataoffset + place * header.nbytes
        samples = tiff.filehandle.read_array(tiff.byteorder + series.dtype.char, header.size, offset)
    elif (directory := series[place]) is None:
        raise ValueError("a page is missing")
    else:
        samples = directory.asarray()
    if header.predictor == PREDICTOR.HORIZONTAL and samples.dtype.kind == "u":
        # Differences wrap at the samples' own depth, which may be less than their type's.
        samples = samples & _largest(header)
    planes = np.moveaxis(samples.reshape(header.shaped)[:, picture.depth], -1, 1)
    return planes.reshape(-1, header.imagelength, header.imagewidth)


def _white(header: TiffPage) -> int | None:
    """Return the sample that means white. Floats, signed numbers and those of over 16 bits are measurements."""
    assert header.dtype is not None
    return None if header.dtype.kind in "fi" or header.dtype.itemsize > 2 else _largest(header)


def _largest(header: TiffPage) -> int:
    assert header.dtype is not None
    # tifffile widens samples of unequal depths, as in RGB565, to fill their type.
    bits = header.bitspersample if isinstance(header.bitspersample, int) else 8 * header.dtype.itemsize
    return (1 << bits) - 1


def _orientation(header: TiffPage) -> int:
    return int(header.tags.valueof("Orientation", 1))


def _alpha_index(samples: Array, header: TiffPage) -> int | None:
    """Return which of the samples is the opacity, if any is."""
    extras = dict(enumerate(header.extrasamples, len(samples) - len(header.extrasamples)))
    index = next((index for index, extra in extras.items() if extra in _ALPHAS and index > 0), None)
    if header.photometric == PHOTOMETRIC.RGB and len(samples) == 4 and not extras:
        index = 3
    if index is not None and _white(header) is None and not (samples[index].min() >= 0 and samples[index].max() <= 1):
        return None  # Libraries label any four channels RGBA, but this one is no opacity.
    return index


def _interpreted(samples: Array, header: TiffPage, *, is_imagej: bool) -> Raster:
    """Take the alpha out of the samples, and turn what is left into gray, RGB or plain channels."""
    white = _white(header)
    kind = header.photometric
    alpha_index = _alpha_index(samples, header)
    alpha = None if alpha_index is None else samples[alpha_index]
    planes = samples if alpha_index is None else np.delete(samples, alpha_index, axis=0)
    is_colour = kind in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and len(planes) >= 3

    if is_colour and len(planes) == 4 and header.bitspersample == 8 and np.ptp(planes[3]) == 0:
        planes = planes[:3]  # The fourth byte only pads the pixel.
    elif kind == PHOTOMETRIC.PALETTE and header.colormap is not None and not is_imagej:
        # In an ImageJ file the palette is only a way of viewing measurements.
        palette = _palette(header.colormap)
        alpha = None if alpha is None else Raster(alpha, white).scaled()
        planes = palette.take(planes[0], axis=1)
        white = 255
        is_colour = len(palette) == 3
    elif kind == PHOTOMETRIC.MINISWHITE and white and "PhotometricInterpretation" in header.tags:
        planes = ~planes if planes.dtype.kind == "b" else white - planes
    elif kind == PHOTOMETRIC.SEPARATED and len(planes) >= 4:
        left = 1 - np.divide(planes[:4], white or 1, dtype=np.float32)
        light = left[:3] * left[3] * (white or 1)
        planes = light.round().astype(planes.dtype) if white else light
        is_colour = True
    return Raster(
        planes=planes,
        white=white,
        alpha=alpha,
        is_colour=is_colour and len(planes) == 3,
        is_premultiplied=EXTRASAMPLE.ASSOCALPHA in header.extrasamples,
        orientation=_orientation(header),
    )


def _palette(colormap: Array) -> Array:
    """Return (3, N) bytes, or (1, N) if all are gray. Some programs write 8-bit entries where 16 are due."""
    palette = (colormap >> 8 if colormap.max() > 255 else colormap).astype(np.uint8)
    return palette[:1] if (palette == palette[0]).all() else palette


def _needs_colour_conversion(header: TiffPage) -> bool:
    """Say whether the colours are Lab or YCbCr, which tifffile leaves as they are except within a JPEG."""
    is_jpeg = header.compression == COMPRESSION.JPEG and header.planarconfig == 1
    is_ycbcr = header.photometric == PHOTOMETRIC.YCBCR and header.samplesperpixel == 3
    return (
        header.photometric == PHOTOMETRIC.CIELAB
        or header.compression == COMPRESSION.OJPEG
        or (is_ycbcr and not is_jpeg)
    )


def _converted(file: BinaryIO, picture: _Picture) -> Raster:
    """Decode a page with Pillow, which converts the colours and also turns the picture upright."""
    index = _directory(picture).index
    with Image.open(file, formats=("TIFF",)) as image:
        image.seek(index)
        return Raster.of_pixels(np.array(image.convert("L" if image.mode == "L" else "RGB")), 255)
