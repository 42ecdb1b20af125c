"""The page that checks a student's own array."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QMimeData
from PySide6.QtWidgets import QFrame, QHBoxLayout, QVBoxLayout

from convscope.pages.backprop.common import BackwardPage
from convscope.pages.opening import Opener
from convscope.state.session import Session
from convscope.widgets.commands import Command
from convscope.widgets.controls import button, describe, label
from convscope.widgets.veil import Veil
from convscope_core.checker.diagnosis import Diagnosis
from convscope_core.document.document import Homework, Question
from convscope_core.document.homework import QUESTIONS, Marked, homework_trace, with_answer
from convscope_core.explain.stepping import LAST_TERM, Position
from convscope_core.util.arrays import Array

MOST_CAUSES = 2


def _detail_text(diagnosis: Diagnosis) -> str:
    """Return what stands under the verdict: the first few causes, any doubt, or else the pattern of the errors."""
    lines = list(diagnosis.causes[:MOST_CAUSES])
    if len(diagnosis.causes) > 1:
        lines.insert(0, "Several mistakes give exactly this answer:")
    if (more := len(diagnosis.causes) - MOST_CAUSES) > 0:
        lines.append(f"And {more} more, which you can read by pointing here.")
    if diagnosis.doubt:
        lines.append(diagnosis.doubt)
    if diagnosis.pattern and not lines:
        lines.append(f"No known mistake gives this. {diagnosis.pattern}")
    return "\n".join(lines)


class CheckPage(BackwardPage):
    """Marks an answer that was pasted or opened, and steps through the cells where it is wrong."""

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__(session, opener, "check", homework_trace)
        self.stepper.always_whole = True
        self.form.heading("Your answer is for")
        self.form.choice(
            "Question",
            "What your code computed",
            lambda: {"": QUESTIONS},
            lambda: session.document.homework.question,
            self._ask,
        )
        self.add_array_buttons("your answer", self.take_array)
        with self.form.when(lambda: session.document.homework.question not in ("conv", "pool")):
            self.add_upstream_controls()
        self.add_layer_controls(lambda: session.document.homework.question == "input")

        self.headline = label(style="title", wraps=True)
        self.detail = label(wraps=True)
        self._jump = button("First wrong cell", "Go to the first cell that is wrong (J)", self._go_to_first_wrong)
        self._verdict = QFrame()
        words = QVBoxLayout()
        self._verdict.setObjectName("banner")
        words.setSpacing(2)
        words.addWidget(self.headline)
        words.addWidget(self.detail)
        row = QHBoxLayout(self._verdict)
        row.setContentsMargins(20, 8, 18, 9)
        row.addLayout(words, 1)
        row.addWidget(self._jump)
        self.column.insertWidget(0, self._verdict)
        self._verdict.hide()
        Veil(self._verdict, self.stepper.feed, has_sign=False)
        self._answer_shown: Array | None = None
        self.stepper.traced.connect(self._show_verdict)

    def _ask(self, question: Question) -> None:
        self.session.edit(lambda document: replace(document, homework=Homework(question, document.homework.answer)))

    def take_array(self, values: Array) -> None:
        self.session.edit(partial(with_answer, answer=values))

    def take_drop(self, data: QMimeData) -> bool:
        return self.read_array(data, self.take_array)

    @property
    def _marked(self) -> Marked | None:
        return self.stepper.trace if isinstance(self.stepper.trace, Marked) else None

    def _show_verdict(self) -> None:
        self._verdict.setVisible(self._marked is not None)
        if not (marked := self._marked):
            return
        diagnosis = marked.diagnosis
        sign = "✓" if diagnosis.correct else "?" if diagnosis.doubt else "✗"
        self.headline.setText(f"{sign} {diagnosis.summary}")
        self.detail.setText(_detail_text(diagnosis))
        self.detail.setVisible(bool(self.detail.text()))
        describe(self.detail, "Causes", " ".join(diagnosis.causes))
        self._jump.setVisible(marked.first_wrong is not None)
        if marked.document.homework.answer is not self._answer_shown:
            self._answer_shown = marked.document.homework.answer
            self._go_to_first_wrong()

    def _go_to_first_wrong(self) -> None:
        if (marked := self._marked) and marked.first_wrong and marked.document is self.session.document:
            document, channel, row, column = marked.first_wrong
            self.session.amend(lambda _: document)
            self.stepper.restore(replace(self.stepper.view, position=Position(row, column, LAST_TERM), channel=channel))

    def commands(self) -> list[Command]:
        return [
            *super().commands(),
            Command("Step:debug", "First wrong cell", self._go_to_first_wrong, ("J",), enabled=lambda: self._marked),
        ]
