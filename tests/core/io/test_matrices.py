import re

import numpy as np
import pytest

from convscope_core.io.matrices.cells import parse_number
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.util.errors import InputError

EXPECTED = [[1.5, -2, 0], [0.25, 7, -3]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 0; .25 7 -3",
        "1.5,-2,0;.25,7,-3;",
        "3/2 −2 0\r\n¼\u00a0+7 –3\r\n",
        "1,5;-2;0\n0,25;7;-3",
        "1,5\t-2\t0\n0,25\t7\t-3\n",
        "1,5 -2 0\n0,25 7 -3",
        '"1,5",-2,0\n"0,25",7,-3',
        "1.5,\t-2,\t0,\n0.25,\t7,\t-3,",
        "150%,-2,0\n\n25%,7,-3",
        "1.5 -2 0;\n0.25 7 -3;",
        "Week 3\n\na,b,c\n1.5,-2,0\n0.25,7,-3\n\nSource: lecture 4",
        "Sobel x\n1.5 -2 0\n0.25 7 -3",
        "sep=;\nw [1];x [mm];y\n1.5;-2;0\n0.25;7;-3",
        ",,,,\n,1.5,-2,0,\n,0.25,7,-3,",
        ",0,1,2\n0,1.5,-2,0\n1,0.25,7,-3",
        ",a,b,c\n5,1.5,-2,0\n9,0.25,7,-3",
        "      0  1  2\n0  1.50 -2  0\n1  0.25  7 -3",
        "top,1.5,-2,0\nbottom,0.25,7,-3",
        "| a | b | c |\n|---|---|---|\n| 1.5 | -2 | 0 |\n| 0.25 | 7 | -3 |",
        "# saved 2024\n1.5e0 -2 0 # first\n2.5e-1 7 -3",
        "[[ 1.5  -2.\n  0.  ]\n [ 0.25  7.   -3.  ]]",
        "k = np.array([[3, -4, 0], [.5, 14, -6]], dtype=np.float32) / 2",
        "Out[3]:\narray([[1.5, -2, 0],\n [0.25, 7, -3]], shape=(2, 3))",
        "Parameter containing:\ntensor([[1.5, -2, 0],\n [0.25, 7, -3]], device='cuda:0', grad_fn=<AddBackward0>)",
        "tf.Tensor(\n[[1.5 -2 0]\n [0.25 7 -3]], shape=(2, 3), dtype=float32)",
        "[[np.float64(1.5), -2, False], [0.25, 7, -3],]",
        "```csv\n1.5,-2,0\n0.25,7,-3\n```",
        "[1.5 -2 0]\n[0.25 7 -3]",
        "float k[2][3] = {{1.5, -2, 0}, {0.25, 7, -3}};",
        "((1.5, -2, 0), (0.25, 7, -3))",
        "K = 1/4 * [6 -8 0 % top\n 1 28 -12];",
        "K = [1.5 -2 0; ...\n 0.25 7 -3]",
        "ans =\n\n   1.0e+01 *\n\n  0.15 -0.2 0\n  0.025 0.7 -0.3\n",
        "A =\n\n  Columns 1 through 2\n\n 1.5 -2\n 0.25 7\n\n  Column 3\n\n 0\n -3\n",
        r"$K = \frac{1}{4}\begin{pmatrix} 6 & -8 & 0 \\ 1 & 28 & -12 \\ \end{pmatrix}$",
        r"\left[\begin{array}{r|rr} \tfrac32 & - 2 & \phantom{-}0 \\[2pt] \hline 0{,}25 & 7 & -3 \end{array}\right]",
        r"1.5 & -2 & 0 \\ 2.5 \times 10^{-1} & 7 & -3",
    ],
)
def test_one_matrix_in_many_spellings(text):
    values = parse_matrix(text).values
    assert values.dtype == np.float64
    assert values.tolist() == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5", [[5]]),
        ("1; 2; 1", [[1], [2], [1]]),
        ("[1, 2, 1]", [[1, 2, 1]]),
        ("[[1], [2]]", [[1], [2]]),
        ("0,1,2\n3,4,5", [[0, 1, 2], [3, 4, 5]]),
        ("1,234\t0,5", [[1.234, 0.5]]),
        ("nan inf; -Inf NaN", [[np.nan, np.inf], [-np.inf, np.nan]]),
        ("K(:,:,1) =\n\n 1 2\n\nK(:,:,2) =\n\n 3 4\n", [[[1, 2]], [[3, 4]]]),
        (str(np.arange(40)), [list(range(40))]),
        (repr(np.arange(120.0).reshape(2, 2, 1, 30)), np.arange(120).reshape(2, 2, 1, 30)),
    ],
)
def test_shapes_and_special_values(text, expected):
    np.testing.assert_array_equal(parse_matrix(text).values, np.array(expected, float), strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "no numbers"),
        ("[]", "no numbers"),
        ("1,2,3\n4,5\n6,7,8", "Line 2: row 2 has 2 values, but row 1 has 3"),
        ("1 2; 3 4 5; 6 7 8", "row 1 has 2 values"),
        ("1,2,3\n4,,6", "Line 2, column 2: A value is missing. Write nan"),
        ("1\t\t3\n4\t5\t\n", "Line 1, column 2"),
        (",2,3\n4,5,6", "Line 1, column 1"),
        ("1\n2\n\n3", "Line 3: a value is missing"),
        ("1,O,3\n4,5,6", "Line 1, column 2: “O” is not a number"),
        ("x,2\n3,4", "Line 1, column 1"),
        ("x,y,3\n1,2,3", "Line 1, column 1"),
        ("1,2,3\n4,y,z", "Line 2, column 2"),
        ("#N/A,2\n3,4", "#N/A"),
        ("1,2,3\n4,5,", "has 3. Write nan"),
        ("9-Jan,0\n8-Jan,0", "is a date"),
        ("1½ 2", "not a number"),
        ("0,5 1; 1 0,5", "mark decimals"),
        ("1/0 2", "divides by zero"),
        ("1,234\t5\n6\t7", "thousands"),
        ("1.234;0,5\n6;7", "thousands"),
        ("1 234\t5\n6 789\t7", "thousands"),
        ("1 2\n3 4\n\n5 6\n7 8", "one matrix or 2 channels"),
        (str(np.zeros((99, 99))), "left out"),
        (str(np.zeros((999, 2))), "left out"),
        ("[[1, 2],\n [3, 4]", "never closed"),
        ("[[1, 2], 3]", "outside"),
        ("[[[1], [2]],\n[[3]]]", "Line 2: this block"),
        ("[1 2; 3 4]'", "after the matrix"),
        ("np.array([[1, 2]]).T", "after the matrix"),
        ("np.ones([3, 3])", "before the matrix"),
        ("-[1 2]", "before the matrix"),
        ("\\begin{bmatrix}\n1 & 2 \\\\\n3 & x\n\\end{bmatrix}", "Line 3, column 2"),
        (r"\begin{matrix} 1\frac{1}{2} \end{matrix}", "not a number"),
        (r"\begin{matrix} 1 \end{matrix} * \begin{matrix} 2 \end{matrix}", "second matrix"),
        ("channel 1\n1 2\nchannel 2\n3 x", "Line 4, column 2"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_matrix(text)


def test_fractions_are_listed_once_in_ascii():
    assert parse_matrix("−1/9 +1 / 9 0.5; -1/9 ½ 1").fractions == ("-1/9", "1/9", "1/2")


@pytest.mark.parametrize(("text", "value"), [(" −1/4 ", -0.25), ("0,125", 0.125), ("1e-3", 0.001), ("∞", np.inf)])
def test_one_typed_cell(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize("text", ["", "1 2", "1,000", "1/0", "two"])
def test_a_bad_typed_cell(text):
    with pytest.raises(InputError):
        parse_number(text)
