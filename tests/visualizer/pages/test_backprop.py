import subprocess
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

import convscope
from convscope_core.document.homework import QUESTIONS
from convscope_core.formats.project_file import open_project


@pytest.fixture
def student(user):
    user.press("Ctrl+2")
    return user


def test_the_kernel_gradient_is_written_out(student):
    student.press("Right")
    assert student.reads("∂L/∂K[0, 1] = Σ window × ∂L/∂Z")
    assert student.reads("= 66")


def test_scattering_accumulates_and_the_turned_kernel_agrees(student):
    student.press("]", "]", "Right", "Shift+Right")
    assert student.reads("∂L/∂X[0, 2] is now 0")
    student.press("End", "]")
    assert student.stepper.position[:2] == (2, 2)
    assert student.reads("turn 180°")
    assert student.result[2] == [3, 3, 0, -3, -3]


def test_a_typed_gradient_flows_back_and_is_undone(student):
    student.double_click_at(student.cell("kernel", 0, 0))
    student.type("5\n")
    student.press("Esc", "]")
    assert student.result == [[13]]
    student.press("Ctrl+Z")
    assert student.result == [[9]]


def test_a_pasted_gradient_of_the_wrong_shape_changes_nothing(student):
    before = student.document
    student.paste("1 2\n3 4")
    assert "must be 3 × 3" in student.message
    assert student.document is before


def test_a_loss_flows_through_pooling_and_relu(student):
    student.click("Same", "Max", "From a loss")
    student.choose("Activation", "ReLU")
    student.press("]")
    assert [stage.key for stage in student.stepper.trace.stages[:3]] == ["loss", "unpool", "mask"]
    student.press("Right")
    assert student.reads("4 cells tie")


def test_nudging_explains_a_kink(student):
    student.click("Nudge")
    assert student.reads("They agree")
    student.choose("Activation", "ReLU")
    assert student.reads("kink at zero")


def test_nudging_survives_an_infinite_pixel(student):
    student.press("Ctrl+1")
    student.paste("1 2 3 4\n5 inf 7 8\n9 1 2 3\n4 5 6 7")
    student.press("Ctrl+2")
    student.click("Nudge")
    assert np.isinf(student.document.source.values).any()
    assert student.reads("backprop says")


def test_a_filter_is_learned(student):
    student.click("Learn")
    student.press("End")
    assert np.allclose(student.page.learner.descent.kernels[-1], [[1, 0, -1]] * 3, atol=1e-3)
    assert student.reads("after")


def test_a_flipped_answer_is_named(student):
    student.click("Check")
    student.paste("[[-19 0 19]\n [-38 0 38]\n [0 0 0]]")
    assert "wrong in 4 of 9" in student.page.headline.text()
    assert "flipped" in student.page.detail.text()
    student.press("End", "J")
    assert student.reads("Yours is −19, off by −38")


@pytest.mark.parametrize("page", ["Gradients", "Nudge", "Check"])
def test_every_stage_paints_for_a_colour_bank(student, page):
    student.click(page)
    student.choose("Input", "Colour 3 × 5 × 5")
    student.click("Sum channels", "Add filter", "Full", "Average")
    student.paste("1 2; 3 4")
    for _ in student.stepper.trace.stages:
        student.press("]", "Right", "Shift+Right")
        QApplication.processEvents()
        assert len(student.texts()) > 20


def test_show_hands_the_arrays_to_another_process(monkeypatch):
    launched = []
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: launched.append(Path(command[-1])))
    convscope.show([[1, 2, 3], [4, 5, 6]], [[1, -1]], stride=(1, 2), answer=[[0], [0]])
    project = open_project(launched[0])
    launched[0].unlink()
    launched[0].parent.rmdir()
    assert (project.views.page, project.document.sliding.stride) == ("check", (1, 2))


def test_a_student_brings_the_input_and_the_kernel_without_leaving_check(student):
    student.click("Check")
    for what, text in (("the input", "1 2 3; 4 5 6"), ("the kernel", "1/2 0; 0 -1"), ("your answer", "-4.5 -5")):
        QApplication.clipboard().setText(text)
        student.click(f"Paste {what}")
    assert student.page.headline.text().startswith("✓")
    assert "1/2" in student.texts()
    student.paste("1 0; 0 -1", "Ctrl+Shift+V")
    assert student.page.headline.text().startswith("✗")


def test_an_answer_that_rounding_leaves_in_doubt_is_neither_passed_nor_accused(student):
    student.click("Check")
    row = " ".join(str(10**15 + step) for step in (0, 1, 3))
    for what, text in (("the input", row), ("the kernel", "0.3 -0.3"), ("your answer", "-0.1234 -0.4321")):
        QApplication.clipboard().setText(text)
        student.click(f"Paste {what}")
    assert student.page.headline.text() == "? The answer cannot be judged."
    assert "rounds away the detail" in student.page.detail.text()
    assert student.reads("off by")
    assert not student.reads("✓")


@pytest.mark.parametrize("question", ["conv", "input"])
def test_a_cell_that_the_answer_lacks_is_empty_but_its_own_nan_shows(student, question):
    student.click("Check")
    student.choose("Question", QUESTIONS[question])
    student.paste("1 2; 3 4")
    student.press("End")
    student.hover(student.cell("result", 2, 2))
    assert student.reads("no such cell")
    assert not student.reads("NaN")
    student.paste("1 2; 3 nan")
    assert "NaN" in student.texts()


def test_the_bias_gradient_has_no_index(student):
    student.press("]", "End")
    student.hover(student.cell("result", 0, 0))
    assert "∂L/∂B = 9" in student.texts()
