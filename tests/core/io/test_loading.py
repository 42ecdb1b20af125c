import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from convscope_core.io.loading import load, read, read_array
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.util.errors import ChoiceNeeded, InputError


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_load_widens_images_and_read_does_not(tmp_path):
    path = tmp_path / "misnamed.txt"
    Image.new("RGB", (3, 3), (1, 2, 3)).save(path, "PNG")
    assert (read(path).values.dtype, read(path).is_image) == (np.uint8, True)
    assert (load(path).dtype, load(path)[:, 0, 0].tolist()) == (np.float32, [1, 2, 3])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "k.txt").write_bytes("Größe\r\n1\u00a0–2\r\n3 4\r\n".encode(encoding))
    assert load(tmp_path / "k.txt").tolist() == [[1, -2], [3, 4]]


@pytest.mark.parametrize("text", ["−9,3\n−1,3\n", "−9\u00a03\n−1\u00a03"])
def test_a_few_bytes_of_utf8_are_not_taken_for_another_encoding(tmp_path, text):
    (tmp_path / "k.csv").write_bytes(text.encode())
    assert load(tmp_path / "k.csv").tolist() == [[-9, 3], [-1, 3]]


def test_one_line_of_a_csv_is_a_row(tmp_path):
    (tmp_path / "k.csv").write_text("0,5;1,5\n")
    assert load(tmp_path / "k.csv").tolist() == [[0.5, 1.5]]


def test_npy_keeps_its_type_in_native_order_and_drops_a_batch_of_one(tmp_path):
    values = np.arange(60).reshape(1, 2, 5, 6)
    np.save(tmp_path / "a.npy", np.asfortranarray(values.astype(">i2")))
    np.testing.assert_array_equal(load(tmp_path / "a.npy"), values[0].astype(np.int16), strict=True)
    assert read_array(tmp_path / "a.npy").values.shape == (1, 2, 5, 6)
    assert read_array(tmp_path / "a.npy").values.flags.c_contiguous


def test_choosing_an_array_or_sheet(tmp_path):
    np.savez(tmp_path / "a.npz", first=[[1]], second=[2, 0.5])
    workbook(tmp_path / "a.xlsx", first=[[1]], second=[["Title"], [], [None, "a", "b"], [None, 2, "1/2"]])
    for path in tmp_path.iterdir():
        for wanted in (None, "third"):
            with pytest.raises(ChoiceNeeded) as caught:
                load(path, array=wanted)
            assert (caught.value.option, list(caught.value.choices)) == ("array", ["first", "second"])
        assert load(path, array="second").tolist() == [[2, 0.5]]


@pytest.mark.parametrize(("rows", "message"), [([[1, 2], [None, 4]], "Line 2, column 1"), ([[1, "=A1"]], "formula")])
def test_faults_in_a_sheet(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"sheet “data”.*{message}"):
        load(workbook(tmp_path / "a.xlsx", data=rows))


@pytest.mark.parametrize(
    ("values", "message"),
    [([{}], "pickled"), ([1j], "complex"), (["a"], "text"), ([], "empty"), (np.ones((2, 1, 1, 1)), "batch")],
)
def test_unusable_arrays(tmp_path, values, message):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.npy")


@pytest.mark.parametrize(("side", "message"), [(100, "truncated"), (200_000, "the limit is 4 GB")])
def test_a_header_without_its_data(tmp_path, side, message):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (side, side)})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=message):
            load(path)


def test_text_and_unpacked_workbooks_have_a_limit(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(51_000_000)
    with zipfile.ZipFile(workbook(tmp_path / "a.xlsx", data=[[1]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "a.csv", "xl/sharedStrings2.xml")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="the limit is 50 MB"):
            load(path)


@pytest.mark.parametrize(("name", "message"), [("absent.png", "Cannot read .*absent.png"), ("", "folder")])
def test_paths_that_are_no_file(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path / name)


def test_a_csv_imports_no_other_decoder(tmp_path):
    (tmp_path / "a.csv").write_text("1,2")
    code = "import sys, convscope_core.io.loading as files; files.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.csv"], text=True).split()
    assert not {"PIL", "pillow_heif", "openpyxl"} & set(modules)


PIECES = [
    *'0123[][](){},,;; \n\n\t"|&.-/*#%=ex½\0\x1c',
    *("nan", "...", "word", "1,234", "channel 1\n", "Columns 1 through 2\n", "array(", "\\\\", "\\frac"),
    *("\\begin{bmatrix}", "\\end{bmatrix}"),
]


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, max_examples=1000, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join) | st.text(max_size=10))
def test_any_text_gives_a_matrix_or_an_input_error(text):
    try:
        values = parse_matrix(text).values
    except InputError:
        return
    assert (values.ndim >= 2, values.size > 0, values.dtype) == (True, True, np.float64)


def saved(save, *arguments):
    file = io.BytesIO()
    save(file, *arguments)
    return file.getvalue()


SOUND_FILES = [
    *(saved(Image.new("RGB", (5, 6), "red").save, kind) for kind in ("PNG", "JPEG", "GIF", "BMP", "WEBP", "PPM")),
    saved(np.save, np.eye(3)),
    saved(np.savez, np.eye(3)),
    saved(lambda file: workbook(file, data=[[1, 2]])),
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(data=st.sampled_from(SOUND_FILES), place=st.floats(0, 1), patch=st.binary(max_size=3), cut=st.booleans())
def test_any_damage_gives_an_array_or_an_input_error(tmp_path_factory, data, place, patch, cut):
    start = int(place * len(data))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data[:start] + patch + (b"" if cut else data[start + len(patch) :]))
    try:
        values = read(path).values
    except InputError:
        return
    assert values.ndim in (2, 3)
