"""A message over the figure, which interrupts nothing."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QWidget

from convscope.figures.theme import text_width
from convscope.state.session import Notice
from convscope.widgets.controls import button, label
from convscope.widgets.form import SIDEBAR_WIDTH
from convscope.widgets.zoom import zoomed

TOP = 58
MOST_BUTTONS = 3
MOST_CHARACTERS = 600


class Toast(QFrame):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("toast")
        self._host, self._shows_progress = parent, False
        self.text = label(wraps=True)
        self._buttons: list[QWidget] = []
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(16, 10, 10, 10)
        self._row.addWidget(self.text, 1)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.hide)
        parent.installEventFilter(self)
        self.hide()

    def present(self, notice: Notice) -> None:
        self._shows_progress = False
        self.text.setText(notice.text[:MOST_CHARACTERS])
        self.setAccessibleName(notice.text)
        self.setProperty("error", notice.is_error)
        self.style().polish(self)
        for old in self._buttons:
            self._row.removeWidget(old)
            old.hide()
            old.deleteLater()
        answers = {title: self._answering(run) for title, run in notice.choices.items()}
        self._buttons = [button(title, title, run) for title, run in answers.items() if len(answers) <= MOST_BUTTONS]
        if len(answers) > MOST_BUTTONS:
            chooser = button("Choose…", "Choose one", lambda: None)
            menu = QMenu(chooser)
            for title, run in answers.items():
                menu.addAction(title.replace("&", "&&"), run)
            chooser.setMenu(menu)
            self._buttons.append(chooser)
        self._buttons.append(button("×", "Dismiss (Esc)", self.hide))
        for each in self._buttons:
            self._row.addWidget(each)
            each.show()
        self._timer.stop()
        if not answers:
            self._timer.start(4000 + (90 if notice.is_error else 40) * len(self.text.text()))
        self._place()
        self.show()
        self.raise_()

    def withdraw(self, text: str) -> None:
        if text == self.accessibleName():
            self.hide()

    def show_progress(self, text: str, cancel: Callable[[], object] | None) -> None:
        if cancel and self._shows_progress and self.isVisible():
            self.text.setText(text)
        elif cancel:
            self.present(Notice(f"{text}    ", choices={"Cancel": cancel}))
        elif self._shows_progress:
            self.hide()
        self._shows_progress = cancel is not None

    def _answering(self, run: Callable[[], object]) -> Callable[[], None]:
        def answer() -> None:
            self.hide()
            run()

        return answer

    def _place(self) -> None:
        presenting = self._host.window().isFullScreen()
        left = 0 if presenting else zoomed(SIDEBAR_WIDTH)
        room = self._host.width() - left  # A message often points to a control, so it covers none.
        buttons = sum(each.sizeHint().width() + 6 for each in self._buttons)
        width = min(min(round(text_width(self.text.text(), zoomed(14))), zoomed(620)) + buttons + 50, room - 40)
        self.setFixedSize(width, max(self._row.totalHeightForWidth(width), 50))
        # The hall is reading the caption, which is at the top.
        top = self._host.height() - self.height() - zoomed(TOP) if presenting else zoomed(TOP)
        self.move(left + (room - width) // 2, top)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and self.isVisible():
            self._place()
        return False
