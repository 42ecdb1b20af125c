"""A table or a data set with two readings is asked about, by whichever way it comes in."""

import numpy as np
import pytest
from PySide6.QtWidgets import QPushButton

DOUBTFUL = "0\t1\t2\n5\t0\t7\n3\t3\t1"
VALUES = [[5, 0, 7], [3, 3, 1]]


def answer(user, key):
    names = [each.accessibleName() for each in user.window.toast.findChildren(QPushButton) if each.isVisible()]
    user.click(next(name for name in names if name.startswith(f"{key}:")))


def test_a_dropped_table(user, tmp_path):
    (tmp_path / "t.tsv").write_text(DOUBTFUL)
    before = user.document
    user.drop(tmp_path / "t.tsv")
    assert (user.message, user.document) == ("t.tsv: The first row could be values or column numbers.", before)
    answer(user, "header")
    assert user.document.source.values.squeeze().tolist() == VALUES


@pytest.mark.parametrize("shortcut", ["Ctrl+V", "Ctrl+Shift+V"])
def test_a_pasted_input_or_kernel(user, shortcut):
    user.paste(DOUBTFUL, shortcut)
    answer(user, "header")
    values = user.document.source.values if shortcut == "Ctrl+V" else user.document.bank.weights
    assert np.squeeze(values).tolist() == VALUES
