"""Messages and progress over the figure, which interrupt nothing."""

import re
from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QStackedWidget, QWidget

from convscope.figures.theme import text_width
from convscope.state.session import Notice
from convscope.widgets.controls import button, label
from convscope.widgets.form import SIDEBAR_WIDTH
from convscope.widgets.zoom import zoomed

TOP = 58
GAP = 8
MOST_BUTTONS = 3
MOST_CHARACTERS = 600


class Toast(QFrame):
    """A message that floats over the page, with a button for each of its choices."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("toast")
        self._host = parent
        self.text = label(wraps=True)
        self._buttons: list[QWidget] = []
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(16, 10, 10, 10)
        self._row.addWidget(self.text, 1)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.hide)
        parent.installEventFilter(self)
        self.hide()

    def present(self, notice: Notice, dismissible: bool = True) -> None:
        self.text.setText(notice.text[:MOST_CHARACTERS])
        self.setAccessibleName(notice.text)
        self.setProperty("error", notice.is_error)
        self.style().polish(self)
        for old in self._buttons:
            self._row.removeWidget(old)
            old.hide()
            old.deleteLater()
        answers = {title: self._answering(run) for title, run in notice.choices.items()}
        self._buttons = _answer_buttons(answers)
        if dismissible:
            self._buttons.append(button("×", "Dismiss (Esc)", self.hide))
        for each in self._buttons:
            self._row.addWidget(each)
            each.show()
        self._timer.stop()
        if not answers:
            self._timer.start(4000 + (90 if notice.is_error else 40) * len(self.text.text()))
        self._fit()
        self.show()
        self.raise_()

    def withdraw(self, text: str) -> None:
        if text == self.accessibleName():
            self.hide()

    def reword(self, text: str) -> None:
        """Change the text, and keep the buttons, one of which may be held down."""
        self.text.setText(text)
        self.setAccessibleName(text)
        self._fit()
        self.show()

    def setVisible(self, visible: bool) -> None:
        super().setVisible(visible)
        _stack(self._host)

    def _answering(self, run: Callable[[], object]) -> Callable[[], None]:
        def answer() -> None:
            self.hide()
            run()

        return answer

    def _fit(self) -> None:
        room = self._host.width() - _left_edge(self._host)
        buttons = sum(each.sizeHint().width() + 6 for each in self._buttons)
        # Measured with the widest digit, so that the buttons stand still while a number counts.
        words = round(text_width(re.sub(r"\d+%", "000%", self.text.text()), zoomed(14)))
        width = min(min(words, zoomed(620)) + buttons + 50, room - 40)
        self.setFixedSize(width, max(self._row.totalHeightForWidth(width), 50))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and self.isVisible():
            self._fit()
            _stack(self._host)
        return False


class ProgressToasts(QObject):
    """A toast for each piece of long work, so that progress hides no message and no other progress."""

    def __init__(self, host: QWidget) -> None:
        super().__init__(host)
        self._host = host
        self._toasts: dict[Callable[[], object], Toast] = {}

    @property
    def texts(self) -> list[str]:
        return [toast.text.text() for toast in self._toasts.values() if toast.isVisible()]

    def show(self, text: str, cancel: Callable[[], object]) -> None:
        """Show the progress of the work that `cancel` belongs to. An empty text removes its toast."""
        if text and cancel not in self._toasts:
            self._toasts[cancel] = Toast(self._host)
            self._toasts[cancel].present(Notice(text, choices={"Cancel": cancel}), dismissible=False)
        elif text:
            self._toasts[cancel].reword(text)
        elif toast := self._toasts.pop(cancel, None):
            toast.hide()
            toast.deleteLater()


def _answer_buttons(answers: Mapping[str, Callable[[], None]]) -> list[QWidget]:
    """Make a button for each answer or, if they are many, one that opens a menu of them."""
    if len(answers) <= MOST_BUTTONS:
        return [button(title, title, run) for title, run in answers.items()]
    chooser = button("Choose…", "Choose one", lambda: None)
    menu = QMenu(chooser)
    for title, run in answers.items():
        menu.addAction(title.replace("&", "&&"), run)
    chooser.setMenu(menu)
    return [chooser]


def _left_edge(host: QWidget) -> int:
    """Return where the room for toasts begins. A message often points to a control, so it covers none."""
    return 0 if host.window().isFullScreen() else zoomed(SIDEBAR_WIDTH)


def _stack(host: QWidget) -> None:
    """Lay the toasts that show in a column, the oldest first."""
    left = _left_edge(host)
    offset = zoomed(TOP)
    if not host.window().isFullScreen() and (pages := host.findChild(QStackedWidget)):
        offset = max(offset, pages.y() + GAP)  # Below a lesson's caption.
    for toast in host.findChildren(Toast, options=Qt.FindChildOption.FindDirectChildrenOnly):
        if not toast.isHidden():
            # The hall is reading the caption, which is at the top.
            top = host.height() - toast.height() - offset if host.window().isFullScreen() else offset
            toast.move(left + (host.width() - left - toast.width()) // 2, top)
            offset += toast.height() + GAP
