import pytest

import convscope

RIGHT = """
import numpy as np

def conv(x, kernel, stride=1):
    f, g = kernel.shape
    rows, columns = (x.shape[0] - f) // stride + 1, (x.shape[1] - g) // stride + 1
    out = np.zeros((rows, columns))
    for i in range(rows):
        for j in range(columns):
            top, left = i * stride, j * stride
            out[i, j] = np.sum(x[top : top + f, left : left + g] * kernel)
    return out
"""


def checked(old, new):
    names = {}
    exec(RIGHT.replace(old, new), names)
    return convscope.check(names["conv"])


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("//", "/", "Divide with //"),
        ("np.zeros((rows, columns))", "np.zeros(rows, columns)", "separate numbers"),
        ("range(columns)", "range(columns + 1)", "smaller than the kernel"),
        ("top + f,", "top + f - 1,", "smaller than the kernel"),
        ("top + f,", "top + f + 1,", "larger than the kernel"),
        ("np.sum(", "sum(", "Reduce it first"),
        ("out[i, j] =", "out[i + 1, j + 1] =", "past the end"),
        ("x.shape[0] - f", "f - x.shape[0] - 9", "worked out wrongly"),
    ],
)
def test_a_usual_exception_gets_a_hint_and_no_cause(old, new, hint):
    report = checked(old, new)
    assert hint in report.hint
    assert report.hint in str(report)
    assert not report.causes


def test_other_exceptions_get_no_hint():
    report = checked("np.sum", "np.summ")
    assert "AttributeError" in report.error
    assert report.hint is None
