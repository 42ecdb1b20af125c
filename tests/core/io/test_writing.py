import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from convscope_core.io.atomic import atomic_write
from convscope_core.io.loading import load
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.io.writing import check_suffix, matrix_text, save_array
from convscope_core.util.errors import InputError

TEXTS = {
    "spreadsheet": "1\t0.1\n0\t-1e-07",
    "csv": "1,0.1\n0,-1e-07",
    "numpy": "np.array([[1, 0.1],\n          [0, -1e-07]])",
    "latex": "\\begin{bmatrix}\n  1 & 0.1 \\\\\n  0 & -1 \\times 10^{-7}\n\\end{bmatrix}",
}


@pytest.mark.parametrize("style", TEXTS)
def test_shortest_numbers(style):
    assert matrix_text(np.array([[1, 0.1], [-0.0, -1e-7]], np.float32), style) == TEXTS[style]


@pytest.mark.parametrize("style", TEXTS)
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    arrays.arrays(st.sampled_from(["f4", "f8", "i2", "?"]), arrays.array_shapes(min_dims=2, max_dims=3, max_side=12))
)
def test_text_reads_back_equal(style, values):
    read_back = parse_matrix(matrix_text(values, style)).values
    np.testing.assert_array_equal(read_back.astype(values.dtype), values, strict=True)


@pytest.mark.parametrize("style", ["csv", "spreadsheet"])
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    arrays.arrays(
        "f4", arrays.array_shapes(min_dims=2, max_dims=2, max_side=4), elements=st.sampled_from([0, 1, 2, 25, 0.5])
    ),
    st.sampled_from(["nothing", "header", "pandas index", "R index"]),
)
def test_values_that_look_like_labels_read_back_without_a_question(style, values, looks_like):
    if looks_like == "header":
        values[0] = np.arange(values.shape[1])
    elif looks_like != "nothing":
        values[:, 0] = np.arange(len(values)) + (looks_like == "R index")
    assert parse_matrix(matrix_text(values, style)).values.tolist() == values.tolist()


@pytest.mark.parametrize("name", ["out.npy", "out.CSV"])
def test_saved_numbers_read_back(tmp_path, name):
    values = np.arange(60).reshape(2, 5, 6) / 7
    save_array(tmp_path / name, values, to_pixels=None)
    assert load(tmp_path / name).tolist() == values.tolist()


def test_a_png_holds_the_given_pixels(tmp_path):
    save_array(tmp_path / "out.png", np.array([[1.0, 2.0]]), to_pixels=lambda values: (values * 100).astype(np.uint8))
    with Image.open(tmp_path / "out.png") as image:
        assert np.asarray(image).tolist() == [[100, 200]]


def test_other_suffixes_are_refused():
    with pytest.raises(InputError, match="must end in"):
        check_suffix("out.jpg")


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    def fill_the_disk():
        with atomic_write(tmp_path / "out") as file:
            file.write(b"new")
            raise OSError(28, "No space left on device")

    (tmp_path / "out").write_bytes(b"old")
    with pytest.raises(InputError, match="no space left"):
        fill_the_disk()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and permissions")
def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)


@pytest.mark.parametrize(("name", "message"), [("absent/out", "does not exist"), ("", "is a folder")])
def test_bad_targets(tmp_path, name, message):
    with pytest.raises(InputError, match=message), atomic_write(tmp_path / name):
        pass
