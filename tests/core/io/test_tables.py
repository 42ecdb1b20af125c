"""Tables as pandas, R and Excel write them."""

import re
import zipfile

import numpy as np
import openpyxl
import pytest
from openpyxl.worksheet.formula import ArrayFormula

from convscope_core.io.loading import load
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.util.errors import ChoiceNeeded, InputError

VALUES = [[0.5, -1.25, 3], [4, 0, -0.75], [2.5, 1, -6]]
EVIDENT = {
    "to_csv(index=False)": "0,1,2\n0.5,-1.25,3.0\n4.0,0.0,-0.75\n2.5,1.0,-6.0",
    "filtered rows": ",0,1,2\n5,0.5,-1.25,3.0\n8,4.0,0.0,-0.75\n11,2.5,1.0,-6.0",
    "named index": "sample,0,1,2\n0,0.5,-1.25,3.0\n1,4.0,0.0,-0.75\n2,2.5,1.0,-6.0",
    "saved twice": ",Unnamed: 0,a,b,c\n0,0,0.5,-1.25,3.0\n1,1,4.0,0.0,-0.75\n2,2,2.5,1.0,-6.0",
    "printed": "      a     b  c d\n7   0.5 -1.25  3.0\n2   4.0  0.00 -.75\n40  2.5  1.00 -6.0\n\n[3 rows x 3 columns]",
    "index name": "       0     1     2\nid\n0    0.5 -1.25  3.00\n1    4.0  0.00 -0.75\n2    2.5  1.00 -6.00",
    "wrapped": "     0     1  \\\n0  0.5 -1.25\n1  4.0  0.00\n2  2.5  1.00\n\n      2\n0  3.00\n1 -0.75\n2 -6.00",
    "write.table": '"V1" "V2" "V3"\n"1" 0.5 -1.25 3\n"2" 4 0 -0.75\n"3" 2.5 1 -6',
    "write.table(quote=FALSE)": "V1 V2 V3\n1 0.5 -1.25 3\n2 4 0 -0.75\n3 2.5 1 -6",
    "write.table(col.names=FALSE)": '"1" 0.5 -1.25 3\n"2" 4 0 -0.75\n"3" 2.5 1 -6',
    "write.csv2": '"";"V1";"V2";"V3"\n"1";0,5;-1,25;3\n"2";4;0;-0,75\n"3";2,5;1;-6',
    "numbers as names": '"1" "2" "3"\n"4" 0.5 -1.25 3\n"9" 4 0 -0.75\n"2" 2.5 1 -6',
    "numbers as names, no row names": '"1","2","3"\n0.5,-1.25,3\n4,0,-0.75\n2.5,1,-6',
    "R matrix": "> m\n     [,1]  [,2]  [,3]\n[1,]  0.5 -1.25  3.00\n[2,]  4.0  0.00 -0.75\n[3,]  2.5  1.00 -6.00\n> ",
}


@pytest.mark.parametrize("text", EVIDENT.values(), ids=EVIDENT)
def test_evident_labels_are_skipped(text):
    assert parse_matrix(text).values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,1,2\n3,4,5\n6,7,8", [[0, 1, 2], [3, 4, 5], [6, 7, 8]]),
        ("0,1,2\n-1,0,1\n-2,-1,0", [[0, 1, 2], [-1, 0, 1], [-2, -1, 0]]),
        ("0 1 2\n2 2 0\n0 1 2", [[0, 1, 2], [2, 2, 0], [0, 1, 2]]),
        ("0,1\n-1,0", [[0, 1], [-1, 0]]),
        ("1,2\n3,4\n5,6", [[1, 2], [3, 4], [5, 6]]),
        ("1,2\n3,4\n5,7", [[1, 2], [3, 4], [5, 7]]),
        ("1,0\n0,1\n1,1", [[1, 0], [0, 1], [1, 1]]),
        ("0,0\n0,1", [[0, 0], [0, 1]]),
        ("10,20\n30,40\n50,70", [[10, 20], [30, 40], [50, 70]]),
        ("1 0 -1\n2 0 -2\n3 0 -3", [[1, 0, -1], [2, 0, -2], [3, 0, -3]]),
        ("0 1 2\n5 0 7\n3 3 1", [[0, 1, 2], [5, 0, 7], [3, 3, 1]]),
        ("0,0.25,0.5,0.25,0", [[0, 0.25, 0.5, 0.25, 0]]),
        ("0, 1.5, 2, 7", [[0, 1.5, 2, 7]]),
        (",0,1,2\n0,1.5,2,7", [[1.5, 2, 7]]),
        ("     a  b  c\n0  1.5  2  7", [[1.5, 2, 7]]),
        ('"1",2,1\n"2",4,2\n"1",2,1', [[1, 2, 1], [2, 4, 2], [1, 2, 1]]),
        ('"1","2","1"\n2,4,2', [[1, 2, 1], [2, 4, 2]]),
        ('"1" 5 7', [[5, 7]]),
        ("  K\n1 2\n2 7", [[1, 2], [2, 7]]),
        ("Blur kernel\n1 2 1", [[1, 2, 1]]),
        (",,a,b\n0,0,5,2\n0,1,3,4", [[5, 2], [3, 4]]),
        ("0.0,1.0\n5.0,7.0\n2.0,2.0", [[0, 1], [5, 7], [2, 2]]),
        ("0,05\n1\n-0,5", [[0.05], [1], [-0.5]]),
        ("0    0.5\n1    2.0\nName: x, dtype: float64", [[0.5], [2]]),
        (" [1] 4 5\n [3] 6", [[4, 5, 6]]),
        (", , 1\n\n     [,1] [,2]\n[1,]    1    2\n\n, , 2\n\n     [,1] [,2]\n[1,]    3    4\n", [[[1, 2]], [[3, 4]]]),
    ],
)
def test_one_sensible_reading_needs_no_question(text, expected):
    assert parse_matrix(text).values.tolist() == expected


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("0,1,2\n5,0,7\n3,3,1", {"plain": [[0, 1, 2], [5, 0, 7], [3, 3, 1]], "header": [[5, 0, 7], [3, 3, 1]]}),
        ("0,0.5,3.0\n1,4.0,2.5", {"plain": [[0, 0.5, 3], [1, 4, 2.5]], "index": [[0.5, 3], [4, 2.5]]}),
        ("1 .7\n2 3\n3 9", {"plain": [[1, 0.7], [2, 3], [3, 9]], "index": [[0.7], [3], [9]]}),
        ("0,4\n1,5\n2,6", {"plain": [[0, 4], [1, 5], [2, 6]], "index": [[4], [5], [6]]}),
        ("1,2,3\n.5,.2,.1", {"plain": [[1, 2, 3], [0.5, 0.2, 0.1]], "header": [[0.5, 0.2, 0.1]]}),
        ("10,20\n.5,2\n.1,.3", {"plain": [[10, 20], [0.5, 2], [0.1, 0.3]], "header": [[0.5, 2], [0.1, 0.3]]}),
        ("0,1.5,2,7", {"plain": [[0, 1.5, 2, 7]], "index": [[1.5, 2, 7]]}),
        ("0,-2.0\n1,0.0", {"plain": [[0, -2], [1, 0]], "index": [[-2], [0]]}),
        ("0,1.0,2.0", {"plain": [[0, 1, 2]], "index": [[1, 2]]}),
        ("1,5\n4,5\n2,5", {"plain": [[1, 5], [4, 5], [2, 5]], "decimal-comma": [[1.5], [4.5], [2.5]]}),
        ("1,5\n4,25\n2,1", {"plain": [[1, 5], [4, 25], [2, 1]], "decimal-comma": [[1.5], [4.25], [2.1]]}),
        ("a b\n1 7 2\n2 3 5", {"plain": [[1, 7, 2], [2, 3, 5]], "index": [[7, 2], [3, 5]]}),
        ("0,25\n0,5", {"plain": [[0, 25], [0, 5]], "decimal-comma": [[0.25], [0.5]]}),
        (",3,4\n7,1,2\n9,5,6", {"both": [[1, 2], [5, 6]]}),
    ],
)
def test_a_doubtful_table_is_asked_about_and_every_answer_works(tmp_path, text, readings):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ChoiceNeeded, match=f"^t.csv: .* Pass table='{next(iter(readings))}'") as caught:
        load(tmp_path / "t.csv")
    assert {key: load(tmp_path / "t.csv", table=key).tolist() for key in caught.value.choices} == readings


@pytest.mark.parametrize(
    "text",
    [
        "0 1 2\n0.5 1.0 1.5\n2.5 3.0 0.5",
        "0,1\n0.5,1.0\n1.0,0.5",
        "0,1,2\n3.0,4.0,5.0\n6.0,7.0,8.0",
        "0,1,2\n0.25,1.0,1.5\n2.5,3.0,0.5",
        "0,1,2\n0.5,1.0,1.5\n2.5,3.0,0.5\n1.0,1.0,2.0",
        EVIDENT["to_csv(index=False)"].replace(",", " "),
        EVIDENT["to_csv(index=False)"].replace(",", ", "),
    ],
)
def test_a_first_row_that_a_person_could_have_typed_is_not_dropped(text):
    rows = [list(map(float, line.replace(",", " ").split())) for line in text.splitlines()]
    with pytest.raises(ChoiceNeeded, match="first row"):
        parse_matrix(text)
    assert parse_matrix(text, table="plain").values.tolist() == rows
    assert parse_matrix(text, table="header").values.tolist() == rows[1:]


def test_an_unknown_reading_is_refused(tmp_path):
    with pytest.raises(InputError, match="one of plain, header"):
        parse_matrix("1", table="rows")


def save_sheet(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_column_numbers_in_a_sheet_are_asked_about(tmp_path):
    path = save_sheet(tmp_path / "t.xlsx", [[0, 1, 2], *VALUES])
    with pytest.raises(ChoiceNeeded, match="first row"):
        load(path)
    assert load(path, table="header").tolist() == VALUES


def test_an_array_formula_gives_its_stored_results(tmp_path):
    path = save_sheet(tmp_path / "new.xlsx", [[ArrayFormula("A1:A3", "=_xlfn.SEQUENCE(3,1,7)")], [8], [9]])
    with pytest.raises(InputError, match="no stored result"):
        load(path)
    with zipfile.ZipFile(path) as new, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in new.namelist():
            saved.writestr(name, re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>7</v>", new.read(name)))
    assert load(tmp_path / "saved.xlsx").tolist() == [[7], [8], [9]]


@pytest.mark.parametrize(
    "text", ['"","V1","V2"\n"a",NA,NA\n"b",2,NA', "NA,NA\n2,NA", "  V1 V2\n1 NA NA\n2  2 NA", "<NA> <NA>\n2 <NA>"]
)
def test_na_is_nan(text):
    np.testing.assert_array_equal(parse_matrix(text).values, [[np.nan, np.nan], [2, np.nan]])
