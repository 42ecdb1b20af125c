import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from convscope_core.errors import InputError
from convscope_core.files.images import read_image

GRAY = np.array([[0, 50, 100], [150, 200, 250]], np.uint8)


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels(data):
    return read_image(io.BytesIO(data), "picture").values


def png(width, height, depth, colour_type, row, key=None):
    """Pillow cannot write every kind of PNG that it reads."""
    chunks = [b"IHDR" + struct.pack(">IIBBxxx", width, height, depth, colour_type)]
    chunks += [b"tRNS" + key] if key else []
    chunks += [b"IDAT" + zlib.compress(b"\0" + row), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP", "PPM", "AVIF", "HEIF"])
def test_colour_comes_channels_first(kind):
    pillow_heif.register_heif_opener()
    values = pixels(encoded(Image.new("RGB", (24, 16), (200, 100, 30)), kind))
    assert (values.shape, values.dtype, values.flags.c_contiguous) == ((3, 16, 24), np.uint8, True)
    np.testing.assert_allclose(values.mean((1, 2)), [200, 100, 30], atol=4)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "GIF", "BMP", "PPM"])
def test_gray_stays_gray(kind):
    assert pixels(encoded(Image.fromarray(GRAY), kind)).tolist() == GRAY.tolist()


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "upright"),
    list(enumerate([GRAY, GRAY[:, ::-1], GRAY[::-1, ::-1], GRAY[::-1], GRAY.T, GRAY[::-1].T], 1)),
)
def test_orientation(tmp_path, kind, orientation, upright):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(GRAY).save(tmp_path / "turned", kind, exif=exif)
    assert read_image(tmp_path / "turned", "turned").values.tolist() == upright.tolist()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (png(2, 1, 8, 6, bytes([9, 9, 9, 0, 0, 255, 0, 51])), [[[255, 204]], [[255, 255]], [[255, 204]]]),
        (png(1, 1, 8, 4, bytes([0, 51])), [[204]]),
        (png(1, 1, 16, 4, bytes([0, 0, 51, 51])), [[204]]),
        (png(2, 1, 4, 0, b"\x12", key=b"\0\1"), [[255, 34]]),
        (png(2, 1, 16, 0, b"\1\1\2\2", key=b"\1\1"), [[255, 2]]),
        (png(2, 1, 16, 2, b"\1\2" * 3 + b"\2\2" * 3, key=b"\1\2" * 3), [[[255, 2]]] * 3),
    ],
)
def test_transparency_shows_white(data, expected):
    assert pixels(data).tolist() == expected


def test_cmyk():
    assert pixels(encoded(Image.new("CMYK", (1, 1), (255, 0, 0, 0)), "TIFF")).ravel().tolist() == [0, 255, 255]


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_keep_their_fractions(kind):
    values = pixels(encoded(Image.fromarray(np.array([[1, 257, 65535]], np.uint16)), kind))
    assert values.dtype == np.float32
    np.testing.assert_allclose(values, [[1 / 257, 1, 255]], rtol=1e-6)


def test_float_images_keep_their_values():
    loaded = read_image(io.BytesIO(encoded(Image.new("F", (1, 1), -1000.5), "TIFF")), "depth")
    assert (loaded.values.tolist(), loaded.is_image) == ([[-1000.5]], False)


def test_first_frame():
    frames = [Image.new("L", (1, 1), shade) for shade in (10, 200)]
    assert pixels(encoded(frames[0], "GIF", save_all=True, append_images=frames[1:])).tolist() == [[10]]


@pytest.mark.parametrize("side", [11_000, 100_000])
def test_the_limit_is_judged_from_the_header(side):
    with pytest.raises(InputError, match="120 megapixels"):
        pixels(png(side, side, 8, 0, b""))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
def test_truncated_files_are_refused_by_name(kind):
    data = encoded(Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)), kind)
    with pytest.raises(InputError, match=r"picture .*truncated"):
        pixels(data[: len(data) // 2])


def test_postscript_is_never_run():
    with pytest.raises(InputError, match="not a PNG"):
        pixels(encoded(Image.fromarray(GRAY), "EPS"))
