import shlex
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from convscope import avg_pool2d, conv2d, load, max_pool2d
from convscope.cli import main
from oracles import noise

X, COLOUR, KERNEL = noise(9, 12), noise(3, 6, 7), [[1, 2, -3], [0, 5, 0.25]]
WITH_KERNEL = "x.npy --kernel '1 2 -3; 0 5 1/4'"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heart.txt").write_text("1 20 20 20 1\n20 1 1 1 20\n20 1 1 1 20\n1 20 1 20 1\n1 1 20 1 1\n")
    np.save("x.npy", X)
    np.save("hwc.npy", COLOUR.transpose(1, 2, 0))
    np.save("unclear.npy", noise(3, 5, 3))
    np.savez("two.npz", first=X, second=COLOUR)
    Image.new("RGB", (4, 3), (255, 100, 7)).save("flat.png")


def apply(line):
    return main(["apply", *shlex.split(line)])


def test_the_heart_prints_aligned(capsys):
    assert apply("heart.txt --kernel 'Vertical Edges'") == 0
    assert capsys.readouterr() == (" 19    0  -19\n 38    0  -38\n  0    0    0\n", "")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--stride 2", {"stride": 2}),
        ("--stride 2,1 --dilation 1x2", {"stride": (2, 1), "dilation": (1, 2)}),
        ("--padding 1 --flip", {"padding": 1, "flip": True}),
        ("--padding 1,2", {"padding": (1, 2)}),
        ("--padding 0,1,2,3", {"padding": ((0, 1), (2, 3))}),
        ("--padding same --padding-mode reflect", {"padding": "same", "padding_mode": "reflect"}),
        ("--bias -1/2", {"bias": -0.5}),
    ],
)
def test_options_give_the_numbers_of_conv2d(flags, options):
    assert apply(f"{WITH_KERNEL} {flags} -o out.npy") == 0
    assert_array_equal(np.load("out.npy"), conv2d(X, KERNEL, **options), strict=True)


def test_activation_comes_before_pooling():
    assert apply(f"{WITH_KERNEL} --activation relu --pool avg -o avg.npy") == 0
    assert_array_equal(np.load("avg.npy"), avg_pool2d(conv2d(X, KERNEL).clip(0), 2))
    assert apply(f"{WITH_KERNEL} --pool max --pool-size 3 --pool-stride 1,2 -o max.npy") == 0
    assert_array_equal(np.load("max.npy"), max_pool2d(conv2d(X, KERNEL), 3, stride=(1, 2)))


@pytest.mark.parametrize("kernel", ["'-1 0 1'", "-1,0,1", "'-1. 0 1'", "[[-1,0,1]]", "k.npy", f"'-1{' ' * 300}0 1'"])
def test_ways_to_give_a_kernel(kernel):
    np.save("k.npy", [-1, 0, 1])
    assert apply(f"x.npy --kernel {kernel} -o out.npy") == 0
    assert_array_equal(np.load("out.npy"), X[:, 2:] - X[:, :-2])


@pytest.mark.parametrize("source", ["hwc.npy --layout hwc", "two.npz --array second"])
def test_many_maps_read_back_from_stdout_and_csv(source, capsys):
    np.save("k.npy", noise(5, 3, 2, 4))
    line = f"{source} --kernel k.npy --bias '1 2 3 4 5'"
    assert apply(line) == apply(f"{line} -o out.csv") == 0
    Path("printed.txt").write_text(capsys.readouterr().out, "ascii")
    for name in ("printed.txt", "out.csv"):
        assert_allclose(load(name, layout="chw"), conv2d(COLOUR, noise(5, 3, 2, 4), range(1, 6)), atol=1e-11)


def test_the_input_and_the_kernel_each_have_their_own_answer(capsys):
    Path("x.csv").write_text("0,5,1\n1,7,2\n2,4,9\n")
    Path("k.csv").write_text("0,1\n2,-1\n3,-4\n")
    assert apply("x.csv --kernel k.csv") == 2
    assert "--kernel-table header (skip the first row)" in capsys.readouterr().err
    assert apply("x.csv --kernel k.csv --kernel-table header") == 2
    assert "--table index (skip the first column)" in capsys.readouterr().err
    assert apply("x.csv --kernel k.csv --kernel-table header --table index") == 0
    assert capsys.readouterr().out.split() == [str(10 - 1 + 21 - 8), str(14 - 2 + 12 - 36)]


@pytest.mark.parametrize("kernel", ["0,1,2\n5,0,7\n3,3,1", "0,1.5,2,7", "0,25\n0,5", "0,1\n0.5,1.0\n1.0,0.5"])
def test_a_typed_kernel_is_never_asked_about(kernel):
    assert apply(f"x.npy --kernel '{kernel}' -o out.npy") == 0
    assert_allclose(np.load("out.npy"), conv2d(X, np.loadtxt(kernel.split(), delimiter=",", ndmin=2)), atol=1e-4)


def test_rounding_noise_is_not_printed(capsys):
    assert set(conv2d(load("flat.png"), np.ones((3, 3)) / 9).ravel()) != {255, 100, 7}
    assert apply("flat.png --kernel box-blur") == 0
    assert capsys.readouterr().out == "# channel 1\n255  255\n# channel 2\n100  100\n# channel 3\n  7    7\n"


@pytest.mark.parametrize(("flags", "pixels"), [("", [0, 0, 2, 255]), ("--display stretch", [0, 51, 51, 255])])
def test_a_png_rounds_and_clips_by_default(flags, pixels):
    np.save("row.npy", [[-200, 0.4, 1.6, 800]])
    assert apply(f"row.npy --kernel 1 -o out.png {flags}") == 0
    assert load("out.png").tolist() == [pixels]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x.npy", "--kernel"),
        ("missing.png --kernel sobel", "missing.png"),
        ("x.npy --kernel soble", "presets are vertical-edges"),
        ("x.npy --kernel ../missing.csv", "no file or preset"),
        ("x.npy --kernel '1 2; 3'", "--kernel"),
        ("x.npy --kernel ''", "--kernel"),
        ("x.npy --kernel two.npz", "Use --kernel-array first"),
        ("two.npz --kernel sobel", "Use --array"),
        ("unclear.npy --kernel sobel", "Use --layout"),
        ("x.npy --kernel sobel --bias 1/0", "--bias"),
        ("x.npy --kernel sobel --stride 0", "stride must be from 1"),
        ("x.npy --kernel sobel --stride 1.5", "ROWS,COLUMNS"),
        ("x.npy --kernel sobel --padding 1,2,3", "TOP,BOTTOM,LEFT,RIGHT"),
        ("x.npy --kernel sobel --padding -1,0", "padding must be from 0"),
        ("x.npy --kernel sobel --padding 999999", "limit is 4 GB"),
        ("x.npy --kernel sobel --dilation 5", "does not fit"),
        ("x.npy --kernel sobel --pool-size 3", "need --pool"),
        ("x.npy --kernel sobel --display abs", "OUT.png"),
        ("x.npy --kernel sobel -o out.jpg", ".npy, .csv or .png"),
        ("x.npy --kernel sobel -o nowhere/out.npy", "nowhere"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(line, cause, capsys):
    assert apply(line) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
