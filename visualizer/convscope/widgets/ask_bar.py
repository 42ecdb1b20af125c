"""Asking the room: the question, a place for their guess, and the verdict."""

from PySide6.QtWidgets import QFrame, QHBoxLayout, QLineEdit

from convscope.state.stepper import Stepper
from convscope.widgets.controls import button, describe, label
from convscope.widgets.zoom import fix_size
from convscope_core.explain.quiz import Ask, question, verdict


class AskBar(QFrame):
    """The bar that puts the stepper's question to the room, and judges the guess."""

    def __init__(self, stepper: Stepper) -> None:
        super().__init__()
        self.setObjectName("question")
        self._stepper = stepper
        self.text = label(style="large")
        self.guess = QLineEdit()
        self.text.setMinimumWidth(100)
        fix_size(self.guess, 170)
        self.guess.setPlaceholderText("The room's guess")
        describe(self.guess, "Guess", "Type a guess, and press Enter to reveal the answer")
        self.guess.returnPressed.connect(self.reveal)
        self._reveal = button("Reveal", "Show the answer with its arithmetic (Enter)", self.reveal, "primary")
        row = QHBoxLayout(self)
        row.setContentsMargins(20, 5, 18, 5)
        row.addWidget(self.text, 1)
        row.addWidget(self.guess)
        row.addWidget(self._reveal)
        fix_size(self, height=46)
        self._judged: object = None
        self.hide()
        stepper.changed.connect(self._refresh)

    def ask(self, kind: Ask) -> None:
        """Ask a question about the current cell. Asking the open question again withdraws it."""
        stepper = self._stepper
        stepper.go_to_cell(*stepper.position[:2])
        stepper.set(ask=None if stepper.view.ask == kind else kind)

    def reveal(self) -> None:
        stepper = self._stepper
        stage = stepper.stage
        kind = stepper.view.ask
        if not (stage and kind):
            return
        with stepper.session.reporting():
            self.text.setText(verdict(stage, kind, stepper.position, stepper.view.channel, self.guess.text()))
            self._judged = (stage, stepper.position)
            stepper.set(ask=None, whole=stepper.view.whole or kind == "size")
            self.guess.clear()

    def _refresh(self) -> None:
        stepper = self._stepper
        stage = stepper.stage
        kind = stepper.view.ask
        if self.isHidden() and not kind:
            return
        if stage and kind:
            self.text.setText(question(stage, kind, stepper.position, stepper.view.channel))
        elif self.guess.hasFocus():
            self.parentWidget().setFocus()  # type: ignore[union-attr]
        opening = bool(stage and kind) and not self.guess.isVisible()
        self.guess.setVisible(bool(kind))
        self._reveal.setVisible(bool(kind))
        self.setVisible(bool(stage and (kind or self._judged == (stage, stepper.position))))
        if opening:
            self.guess.setFocus()
