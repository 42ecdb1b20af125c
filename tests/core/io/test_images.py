import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from convscope_core.io.images import read_image
from convscope_core.util.errors import InputError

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
        (png(2, 1, 16, 2, b"\1\2" * 3 + b"\1\1" * 3, key=b"\1\2" * 3), [[[255, 1]]] * 3),
    ],
)
def test_transparency_shows_white(data, expected):
    np.testing.assert_allclose(pixels(data), expected, rtol=1e-6)


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "WEBP"), ("RGBA", "TIFF")])
@pytest.mark.parametrize(("ink", "behind"), [(255, 0), (240, 0), (128, 255), (0, 255)])
def test_a_logo_stands_out_from_what_is_put_behind_it(mode, kind, ink, behind):
    shape = np.pad(np.ones((4, 6), bool), 5)
    logo = Image.new("L", shape.shape[::-1], ink).convert(mode)
    logo.putalpha(Image.fromarray(shape))
    assert (pixels(encoded(logo, kind, lossless=True)) == np.where(shape, ink, behind)).all()


@pytest.mark.parametrize(("disc", "behind"), [((220, 50, 20), 0), ((0, 0, 0), 128)])
def test_white_lettering_beside_a_larger_shape_stays_visible(disc, behind):
    logo = np.zeros((60, 120, 4), np.uint8)
    logo[5:55, 5:55] = (*disc, 255)
    logo[20:40, 70:110:8] = 255
    expected = np.where(logo[..., 3:], logo[..., :3], behind)
    assert np.array_equal(pixels(encoded(Image.fromarray(logo), "PNG")), expected.transpose(2, 0, 1))


def test_a_white_fringe_stays_over_white():
    drawing = np.pad(np.zeros((8, 8), np.uint8), 1, constant_values=255)
    image = Image.fromarray(np.dstack([np.pad(drawing, 3), np.pad(np.full_like(drawing, 255), 3)]))
    assert np.array_equal(pixels(encoded(image, "PNG")), np.pad(drawing, 3, constant_values=255))


def test_white_inside_a_dark_outline_stays_over_white():
    drawing = np.pad(np.full((8, 8), 255, np.uint8), 1)
    image = Image.fromarray(np.dstack([np.pad(drawing, 3), np.pad(np.full_like(drawing, 255), 3)]))
    assert np.array_equal(pixels(encoded(image, "PNG")), np.pad(drawing, 3, constant_values=255))


def deep_heif(samples):
    file = io.BytesIO()
    heif = pillow_heif.from_bytes("RGB;16", samples.shape[1::-1], (samples << 6).tobytes())
    heif.save(file, quality=-1, chroma=444, matrix_coefficients=0)
    return file.getvalue()


@pytest.mark.parametrize(
    ("encode", "white"),
    [
        (imagecodecs.png_encode, 65535),
        (lambda samples: b"P6 24 16 65535\n" + samples.astype(">u2").tobytes(), 65535),
        (lambda samples: b"P6\n# camera\n24 16\n4095\n" + samples.astype(">u2").tobytes(), 4095),
        (lambda samples: b"P3 24 16 1023\n" + " ".join(map(str, samples.ravel())).encode(), 1023),
        (lambda samples: imagecodecs.avif_encode(samples, 100, bitspersample=10), 1023),
        (lambda samples: imagecodecs.avif_encode(samples, 100, bitspersample=12), 4095),
        (deep_heif, 1023),
    ],
)
def test_deep_colour_keeps_every_bit(encode, white):
    samples = np.random.default_rng(0).integers(0, 250, (16, 24, 3), np.uint16)
    np.testing.assert_allclose(pixels(encode(samples)), samples.transpose(2, 0, 1) / white * 255, rtol=1e-6)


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


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF"])
def test_the_first_frame_comes_unless_another_is_chosen(kind):
    frames = [Image.new("L", (1, 1), shade) for shade in (10, 200, 90)]
    file = io.BytesIO(encoded(frames[0], kind, save_all=True, append_images=frames[1:], lossless=True))
    for wanted, number, shade in ((None, 1, 10), ("2", 2, 200), (3, 3, 90)):
        loaded = read_image(file, "film", page=wanted)
        assert (loaded.values.max(), loaded.page.number, loaded.page.count) == (shade, number, 3)
    for wanted in ("0", "4", "last"):
        with pytest.raises(InputError, match="numbered from 1 to 3"):
            read_image(file, "film", page=wanted)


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
