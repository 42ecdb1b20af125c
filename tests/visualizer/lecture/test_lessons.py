import re
from unittest.mock import patch

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from convscope.figures.caption import _lines
from convscope.figures.formula import Word
from convscope_core.document.lessons import catalogue
from convscope_core.document.traces import forward_trace
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.nn.receptive_fields import receptive_span


class Scene:
    """What the window shows, for the claims below to read."""

    def __init__(self, user):
        self.user, self.document = user, user.document

    def __getattr__(self, name):
        return getattr(self.user.stepper.stage, name)

    @property
    def z(self):
        return self.result.array.whole()[0]

    @property
    def cell(self):
        return self.explain(*self.user.stepper.position[:2])

    @property
    def k(self):
        return self.document.bank.kernel

    @property
    def network(self):
        return self.user.page.training.run.network

    @property
    def sees(self):
        return [len(span) for span in receptive_span(self.network, self.user.page.view.selected[0])]

    @property
    def counts(self):
        return self.document.counts


def reads(scene, number):
    assert scene.user.reads(f"{number:,}")
    return number


# The numbers that each caption quotes, in order, as the scene itself gives them.
CLAIMS = {
    "A dense layer on a photo": lambda s: [
        s.counts.side,
        s.counts.side,
        s.counts.channels,
        s.counts.units,
        reads(s, 3_145_728_000),
    ],
    "A filter does not grow with the image": lambda s: [
        s.counts.kernel,
        s.counts.kernel,
        s.counts.channels,
        reads(s, 27),
    ],
    "Room for many filters": lambda s: [
        s.counts.filters,
        s.counts.filters * (s.counts.kernel**2 * s.counts.channels + 1),
    ],
    "Two boxes make a triangle": lambda s: [reads(s, int(s.document.signals.f_width))],
    "A band-pass filter picks out one tone": lambda s: s.document.signals.band,
    "A picture is a grid of numbers": lambda s: [s.source.array.low, s.source.array.high],
    "Multiply, then add": lambda s: [s.steps.terms, s.z[0, 0]],
    "Your turn": lambda s: [*s.cell.window.shown[0].sum(axis=0)[[0, 2]], s.cell.result[0]],
    "Slide": lambda s: [len(s.z)],
    "To flip or not to flip": lambda s: [(s.cell.window.shown * s.k).sum(), s.cell.result[0]],
    "Left minus right": lambda s: np.unique(s.z),
    "Vertical edges of the heart": lambda s: s.z[1, [0, 2]],
    "Horizontal edges": lambda s: {s.cell.result[0], np.abs(s.z).max()},
    "Scharr": lambda s: s.k[0, 0, :2],
    "Box blur": lambda s: [s.k.size, s.k.sum()],
    "Ridge": lambda s: [s.k.sum()],
    "Sharpen": lambda s: [s.k[0, 1, 1]],
    "The border is short-changed": lambda s: s.uses.array.whole()[0, [0, 2], [0, 2]],
    "Pad it": lambda s: s.uses.array.cell(0, 0).shown,
    "Valid and same": lambda s: s.z.shape,
    "Stride": lambda s: [s.window.rows.stride, *s.z.shape],
    "When the stride does not divide": lambda s: [len(s.z)] * len(s.window.rows.unreached()),
    "Each axis on its own": lambda s: s.z.shape,
    "A filter as deep as its input": lambda s: s.k.shape,
    "Three partial sums, one number": lambda s: [*s.cell.partial_sums, s.cell.bias, s.cell.result[0]],
    "Many filters, many maps": lambda s: [len(s.bank)],
    "Early layers find edges": lambda s: s.sees,
    "Later layers find parts": lambda s: s.sees,
    "Keep the largest": lambda s: [*s.window.input_shape, *s.z.shape],
    "Or take the mean": lambda s: [s.cell.window.shown.sum(), s.cell.result[0]],
    "Convolution is a matrix product": lambda s: [np.prod(s.window.input_shape), s.z.size],
    "Sparse: one output sees few inputs": lambda s: [s.k.size, np.prod(s.window.input_shape)],
    "Shared: one weight is used everywhere": lambda s: [
        s.k.size,
        forward_trace(s.document).stages[0].costs[1].multiplications,
    ],
    "Two blocks, then a decision": lambda s: [np.prod(s.network.shape(s.network.output - 1)), s.network.classes],
    "Gradient descent": lambda s: [s.network.parameter_count],
    "A hidden kernel": lambda s: [s.k.size],
    "An edge detector appears": lambda s: (
        s.user.page.learner.descent.kernels[s.user.page.learner.frame].mean(axis=0).round(3)
    ),
    "The kernel's gradient is a convolution": lambda s: [s.z[0, 0]],
    "The bias collects them all": lambda s: [s.z.item()],
    "Or turn the kernel": lambda s: [s.window.rows.before],
    "With a stride, spread it out": lambda s: [s.window.rows.spread, *s.z.shape],
    "Check it by nudging": lambda s: [s.nudge(0, *s.user.stepper.position[:2]).slope],
}


def quoted(text):
    words = re.sub(r"\$.*?\$", "", text)
    return [float(number.replace(",", "").replace("−", "-")) for number in re.findall(r"−?\d+(?:[,.]\d+)*", words)]


@pytest.mark.parametrize("name", catalogue())
def test_a_clicker_plays_the_lesson_and_its_numbers_are_true(user, name):
    lecture, own = user.window.lecture, user.document
    lecture.open(name)
    for step in lecture.player.lesson.steps:
        assert lecture.caption.caption.title == step.title
        assert not user.reads("This cannot work yet")
        if getattr(user.page.view, "ask", None):
            assert step.answer not in lecture.caption.caption.text
            user.press("PgDown")
        text = lecture.caption.caption.text
        assert text == f"{step.caption} {step.answer}".strip()
        assert not any("$" in piece.text for line in _lines(text, 16, 900) for piece in line if isinstance(piece, Word))
        assert quoted(text) == pytest.approx(list(CLAIMS.get(step.title, lambda _: [])(Scene(user))), abs=1e-6), (
            step.title
        )
        user.press("PgDown")
    assert "last step" in user.message
    user.press("Esc", "Esc")
    assert user.document is own


def test_a_step_can_be_changed_and_reset(user):
    user.window.lecture.open("edges")
    user.click("Same")
    assert np.shape(user.result) == (8, 8)
    user.press("Backspace")
    assert np.shape(user.result) == (6, 6)


def test_a_lesson_leaves_the_users_run_and_history_alone(user):
    user.click("Full")
    user.press("Ctrl+3", "Right", "Right")
    weights = user.page.training.run.timeline.head.parameters
    user.window.lecture.open("network")
    user.press(*["PgDown"] * 3)
    assert user.page.training.run.timeline.head.step == 400
    assert user.window.pages.project().run.timeline.head.parameters is weights
    user.click("Leave")
    assert user.page.training.run.timeline.head.parameters is weights
    user.press("Ctrl+Z")
    assert user.document.sliding.padding == "valid"


@pytest.mark.parametrize(
    ("key", "guess", "verdict"),
    [("Q", "19", "✓"), ("Q", "18", "✗ Not 18"), ("Shift+Q", "3x3", "✓"), ("Shift+Q", "5", "✗")],
)
def test_the_room_guesses(user, key, guess, verdict):
    user.press(key)
    assert not user.reads("19")
    assert user.reads("+ 1 = 3") == (key == "Q")
    user.type(f"{guess}\n")
    assert user.page.ask_bar.text.text().startswith(verdict)
    assert user.reads("= 19")


def test_a_lecturer_writes_a_lesson_and_a_student_opens_it(user, tmp_path):
    editor = user.window.lecture.editor
    for title, padding in (("<b>First</b>", "Valid"), ("Second", "Full"), ("Spare", "Same")):
        user.window.activateWindow()
        user.click(padding)
        user.press("Ctrl+K")
        QTest.keyClicks(user.control("Step title"), title)
        QTest.keyClicks(user.control("Step caption"), "Costs $5 or $6, and $n^2$.")
    user.click("Delete", "Earlier")
    editor.hide()
    assert [step.title for step in user.document.lesson.steps] == ["Second", "<b>First</b>"]
    save_project(tmp_path / "week.convscope", user.window.pages.project())
    assert open_project(tmp_path / "week.convscope").document.lesson.steps[0].document.sliding.padding == "full"

    with patch("convscope.pages.file_actions.ask_to_save", return_value=False):
        user.drop(tmp_path / "week.convscope")
    assert np.shape(user.result) == (7, 7)
    pieces = _lines(user.window.lecture.caption.caption.text, 16, 900)[0]
    assert "".join(piece.text if isinstance(piece, Word) else "□" for piece in pieces) == "Costs $5 or $6, and □."
    user.click("Leave")
    assert user.document.sliding.padding == "same"


def test_presenting_hides_the_controls_until_the_pointer_asks(user):
    user.press("F11", "PgDown")
    assert user.window.isFullScreen()
    assert not user.page.form.isVisible()
    assert user.stepper.position[:2] == (0, 1)
    QTest.mouseMove(user.window.windowHandle(), QPoint(1, 300))
    assert user.page.form.isVisible()
    user.press("Esc")
    assert not user.window.isFullScreen()


def test_a_question_about_a_max_pool_does_not_mark_the_winner(user):
    user.click("Max")
    with patch("convscope.figures.stepper.marks.draw_winners") as marking:
        user.press("Q")
        assert user.reads("P[0, 0] = ?")
        marking.assert_not_called()
        user.type("\n")
        assert user.reads("= 38")
        marking.assert_called()
