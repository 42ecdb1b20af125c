import shutil
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace

from convscope_core.document.document import Backprop, Bank, Sliding
from convscope_core.document.traces import backward_trace, nudge_trace
from convscope_core.formats.worked_example import escaped, worked_example
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool
from documents import document_of, stage_of, working_stages
from oracles import noise

AWKWARD = 'Zoë_卷积 #1 & 50% {a}^~$ \\ "<b>" 🙂\n.png'


def test_the_sum_is_worked_out():
    stage = stage_of(document_of([[1, 2, 3], [4, 5, 6]], [[1, -1], [0, 2]], bias=0.5))
    text = worked_example(stage, 0, 1, "Test")
    assert r"[0, 1] = {2 \cdot 1} + {3 \cdot (-1)} + {5 \cdot 0} + {6 \cdot 2} + 0.5 = 11.5$" in text
    assert r"1 & \boxed{2} & \boxed{3}" in text
    assert r"9.5 & \boxed{11.5}" in text


def test_fractions_stay_as_typed_and_rounding_is_admitted():
    document = replace(document_of([[1, 0]], [[1]]), bank=Bank(np.full((1, 1, 1, 2), 1 / 3), np.zeros(1), ("1/3",)))
    text = worked_example(stage_of(document), 0, 0, "Test")
    assert r"\tfrac{1}{3} & \tfrac{1}{3}" in text
    assert r"\approx  0.333333$" in text


def test_a_large_input_is_cut_to_the_part_round_the_window():
    text = worked_example(stage_of(document_of(noise(300, 400), np.ones((3, 3)))), 200, 397, "Test")
    assert "rows 197 to 206 and columns 390 to 399" in text
    assert text.count(r"\boxed") == 9 + 1


def test_a_nudge_shows_its_slope():
    text = worked_example(nudge_trace(document_of([[1, 2, 4]], [[1, 1]])).stages[0], 0, 1, "Test")
    assert r"\dfrac{0.006 - (-0.006)}{2 \cdot 0.001}" in text
    assert "Backprop gives $6$" in text


def test_any_name_becomes_ascii():
    assert escaped("Zoë_卷") == r"Zo\"{e}\_[U+5377]\allowbreak{}"
    assert escaped(AWKWARD).isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_kind_of_stage_compiles(tmp_path):
    values = noise(3, 14, 14) * 1e12
    values[0, 0, :2] = np.nan, -np.inf
    document = document_of(
        values, noise(3, 3), sliding=Sliding((2, 1), "same", flip=True), activation=Activation(), pool=Pool()
    )
    gradients = backward_trace(replace(document, backprop=Backprop("target"))).stages + nudge_trace(document).stages
    texts = [worked_example(stage, 0, 0, AWKWARD) for stage in (*working_stages(document), *gradients)]
    preamble = texts[0].partition(r"\begin{document}")[0]
    bodies = "".join(text.partition(r"\begin{document}")[2].replace(r"\end{document}", "") for text in texts)
    (tmp_path / "all.tex").write_text(rf"{preamble}\begin{{document}}{bodies}\end{{document}}", "ascii")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
