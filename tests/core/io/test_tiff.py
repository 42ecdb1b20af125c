import tracemalloc

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from convscope import InputError, load
from convscope_core.io.loading import read


def samples(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


@pytest.fixture
def saved(tmp_path):
    def save(values, **options):
        tifffile.imwrite(tmp_path / "a.tif", values, **options)
        return tmp_path / "a.tif"

    return save


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "compression": "zlib"},
        {"byteorder": ">", "compression": "lzw", "predictor": True},
        {"bigtiff": True, "tile": (16, 16), "compression": "zstd"},
    ],
)
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("u1", 1), ("u2", 1 / 257), *((dtype, 1) for dtype in ("i1", "i2", "i4", "u4", "f2", "f4", "f8"))],
)
def test_every_type_of_sample_in_every_arrangement(saved, dtype, scale, options):
    colour = samples(3, 20, 18, dtype=dtype) - 60 * (dtype[0] != "u")
    expected = colour.astype(float) * scale
    assert_allclose(load(saved(colour[0], **options)), expected[0], rtol=1e-6)
    assert_allclose(load(saved(colour, photometric="rgb", planarconfig="separate", **options)), expected, rtol=1e-6)
    assert_allclose(load(saved(colour.transpose(1, 2, 0), photometric="rgb", **options)), expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["i2", "i4", "u4"])
def test_whole_measurements_are_exact_to_the_ends_of_their_range(saved, dtype):
    values = [[np.iinfo(dtype).min, 5, np.iinfo(dtype).max]]
    assert load(saved(np.array(values, dtype))).tolist() == values


def test_doubles_keep_their_precision(saved):
    assert load(saved(np.array([[1e6 + 1e-6, np.pi]]))).tolist() == [[1e6 + 1e-6, np.pi]]


@pytest.mark.parametrize("kind", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}])
@pytest.mark.parametrize("channels", [2, 3, 5])
def test_a_hyperstack_gives_a_page_with_all_its_channels(saved, kind, channels):
    stack = samples(2, 3, channels, 6, 3, dtype=np.float32)
    path = saved(stack, photometric="minisblack", metadata={"axes": "TZCYX"}, **kind)
    assert_array_equal(load(path), stack[0, 0])
    loaded = read(path, array="5")
    assert_array_equal(loaded.values, stack[1, 1])
    assert (loaded.title("a.tif"), loaded.is_colour) == ("a.tif, page 5 of 6", False)


def test_channels_may_be_the_outer_axis(saved):
    stack = samples(2, 4, 6, 5)
    assert_array_equal(load(saved(stack, ome=True, metadata={"axes": "CZYX"}), array="3"), stack[:, 2])


def test_bands_are_channels_and_not_colours(saved):
    bands = samples(6, 7, 3)
    loaded = read(saved(bands, photometric="minisblack", planarconfig="contig", extrasamples=(0, 0)))
    assert_array_equal(loaded.values, bands.transpose(2, 0, 1))
    assert not loaded.is_colour


def test_bands_that_were_saved_as_pages_are_asked_about(saved):
    bands = samples(20, 24, 5)
    with pytest.raises(InputError, match="read in two ways"):
        load(saved(bands))
    assert_array_equal(load(saved(bands), layout="hwc"), bands.transpose(2, 0, 1))


def test_a_long_stack_of_narrow_pages_is_a_stack(saved):
    stack = samples(100, 90, 28)
    loaded = read(saved(stack))
    assert loaded.page.count == 100
    assert_array_equal(loaded.values, stack[0])


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f8", 1), ("u2", 1 / 257)])
@pytest.mark.parametrize("planar", ["separate", "contig"])
def test_an_array_of_four_bands_is_not_blended(saved, dtype, scale, planar):
    bands = samples(4, 20, 20, dtype=dtype) / (1 if dtype == "u2" else 120)
    stored = bands if planar == "separate" else bands.transpose(1, 2, 0)
    assert_allclose(load(saved(stored.astype(dtype), photometric="rgb", planarconfig=planar)), bands * scale, rtol=1e-6)


def test_a_fourth_measurement_is_not_alpha(saved):
    bands = samples(6, 7, 4, dtype=np.float32)
    assert_array_equal(load(saved(bands, photometric="rgb")), bands.transpose(2, 0, 1))


def test_an_imagej_stack_of_colour_pictures_has_pages(saved):
    stack = samples(3, 9, 8, 3)
    assert_array_equal(load(saved(stack, imagej=True), array="2"), stack[1].transpose(2, 0, 1))


def test_pages_keep_their_order_and_thumbnails_are_not_among_them(tmp_path):
    pages = [samples(8, 8), samples(6, 9), samples(8, 8) + 1]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(samples(2, 3), subfiletype=1, metadata=None)
        for page in pages:
            tiff.write(page, subifds=1, metadata=None)
            tiff.write(page[::2, ::2], subfiletype=1, metadata=None)
    assert read(tmp_path / "a.tif").page.count == 3
    for number, page in enumerate(pages, 1):
        assert_array_equal(load(tmp_path / "a.tif", array=str(number)), page)


def test_palettes_and_zero_as_white(saved):
    indices, palette = samples(4, 5), samples(3, 256, dtype=np.uint16)
    assert_array_equal(load(saved(indices, colormap=palette * 257)), palette[:, indices])
    assert_array_equal(load(saved(indices, photometric="miniswhite")), 255 - indices)
    assert_allclose(load(saved(indices.astype(np.uint16) * 257, photometric="miniswhite")), 255 - indices)


@pytest.mark.parametrize(("alpha", "stored"), [("unassalpha", 100), ("assocalpha", 20)])
def test_both_kinds_of_alpha(saved, alpha, stored):
    pixels = np.full((2, 2, 4), (stored, stored, stored, 51), np.uint16) * 257
    path = saved(pixels, photometric="rgb", extrasamples=[alpha], metadata=None)
    assert_allclose(load(path), np.full((3, 2, 2), 224), rtol=1e-6)


@pytest.mark.parametrize(("mode", "compression"), [("YCbCr", None), ("YCbCr", "jpeg"), ("LAB", None), ("P", None)])
def test_other_colour_spaces_come_as_rgb(tmp_path, mode, compression):
    Image.new("RGB", (16, 16), (204, 102, 51)).convert(mode).save(tmp_path / "a.tif", compression=compression)
    assert_allclose(load(tmp_path / "a.tif").mean(axis=(1, 2)), [204, 102, 51], atol=3)


@pytest.mark.parametrize(
    ("width", "height", "message"), [(11_000, 11_000, "120 megapixels"), (10_000, 10_000, "limit is 4 GB")]
)
def test_the_limits_are_judged_from_the_header(saved, width, height, message):
    path = saved(samples(2, 2, 6, dtype=float), photometric="minisblack", planarconfig="contig", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag, value in (("ImageWidth", width), ("ImageLength", height), ("RowsPerStrip", height)):
            tiff.pages[0].tags[tag].overwrite(value)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
