"""The few kinds of control that the sidebars are made of.

None takes the focus from a click, so Space and the arrows keep driving the stepper. All can be reached with Tab.
"""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QSlider,
    QStyle,
    QStyledItemDelegate,
    QWidget,
)

from convscope.figures.canvas import Canvas
from convscope.figures.cells import SMALLEST_TYPE
from convscope.figures.theme import font, text_width
from convscope.widgets.style import current_theme
from convscope.widgets.zoom import current_zoom, fix_size, zoomed

Key = Qt.Key
ARROWS = {Key.Key_Left: (0, -1), Key.Key_Right: (0, 1), Key.Key_Up: (-1, 0), Key.Key_Down: (1, 0)}
_SPINNER_KEYS = (Key.Key_Up, Key.Key_Down, Key.Key_Return, Key.Key_Enter, Key.Key_Escape)


class _KeyKeeper(QObject):
    """An event filter that keeps some keys from the window's shortcuts while its widget has the focus."""

    def __init__(self, widget: QWidget, keys: Iterable[Key]) -> None:
        super().__init__(widget)
        self._keys = set(keys)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and event.key() in self._keys:
            event.accept()
        return False


def describe(widget: QWidget, name: str, tip: str = "", keys: Iterable[Key] = ()) -> None:
    """Name a control, and let it keep these keys from the window's shortcuts while it has the focus."""
    widget.setAccessibleName(name)
    widget.setToolTip(f"<qt>{html.escape(tip or name)}</qt>")
    if keys:
        widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        _KeyKeeper(widget, keys)


def label(text: str = "", style: str = "", wraps: bool = False) -> QLabel:
    """A label whose text is never taken for markup."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wraps)
    made.setObjectName(style)
    return made


def button(text: str, tip: str, run: Callable[[], object], style: str = "") -> QPushButton:
    """A push button with a tooltip and an accessible name."""
    made = QPushButton(text.replace("&", "&&"))
    made.setObjectName(style)
    describe(made, text if any(map(str.isalpha, text)) else tip, tip, [Key.Key_Space])
    made.clicked.connect(lambda: run())
    return made


class Well(QFrame):
    """Buttons side by side in one trough."""

    def __init__(self, buttons: Iterable[QPushButton]) -> None:
        super().__init__()
        self.setObjectName("well")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        row = QHBoxLayout(self)
        row.setContentsMargins(2, 2, 2, 2)
        row.setSpacing(0)
        for each in buttons:
            # A long title gets more room, so that it still fits when it is chosen and turns bold.
            row.addWidget(each, round(text_width(each.text(), 12, bold=True)) + 24)


class Segments(Well):
    """A choice among a few, all in view."""

    chosen = Signal(object)

    def __init__(self, titles: Mapping[Any, str], tips: Mapping[Any, str]) -> None:
        self.buttons = {
            value: button(title, tips.get(value, title), lambda value=value: self.chosen.emit(value))  # type: ignore[misc]
            for value, title in titles.items()
        }
        super().__init__(self.buttons.values())
        for each in self.buttons.values():
            each.setCheckable(True)

    def show_value(self, value: object) -> None:
        for own, each in self.buttons.items():
            each.setChecked(own == value)


class Choice(QComboBox):
    """A choice among many. A value that is not among them shows as a note."""

    chosen = Signal(object)

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        self._values: list[object] = []
        self._groups: Mapping[str, Mapping[Any, str]] = {}
        self.setItemDelegate(QStyledItemDelegate(self))
        self.setMaxVisibleItems(24)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        describe(self, name, tip, [Key.Key_Space, *ARROWS])
        self.activated.connect(lambda index: self.chosen.emit(self._values[index]))

    def offer(self, groups: Mapping[str, Mapping[Any, str]]) -> None:
        """Set the choices: for each heading, the title of each value."""
        if groups == self._groups:
            return
        self.clear()
        self._values = []
        self._groups = groups
        for heading, titles in groups.items():
            if heading:
                self.addItem(heading.upper())
                self.model().item(len(self._values)).setEnabled(False)  # type: ignore[attr-defined]
                self._values.append(object())
            self.addItems(list(titles.values()))
            self._values += titles

    def show_value(self, value: object, otherwise: str = "") -> None:
        self.setPlaceholderText(otherwise or " ")
        self.setCurrentIndex(self._values.index(value) if value in self._values else -1)
        self.update()

    def show_tips(self, tips: Sequence[str]) -> None:
        """Give each entry a tooltip. The control itself has that of the entry on show."""
        for index, tip in enumerate(tips):
            self.setItemData(index, tip, Qt.ItemDataRole.ToolTipRole)
        self.setToolTip(tips[self.currentIndex()])

    def showPopup(self) -> None:
        """Open the list, as wide as its longest entry."""
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + zoomed(16))
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        rect = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        with QPainter(self) as painter:
            canvas = Canvas(painter, theme)
            tip = QPointF(self.width() - 15, rect.center().y() + 2.5)
            canvas.box(rect, theme.card, theme.accent if self.hasFocus() else theme.line, radius=7)
            text = self.currentText() or self.placeholderText()
            canvas.text(11, rect.center().y(), text, zoomed(13), room=self.width() - 36)
            canvas.polyline([tip + QPointF(-4, -4), tip, tip + QPointF(4, -4)], theme.muted, 1.6)


class Spinner(QFrame):
    """A value that is typed, or nudged with the buttons and the up and down keys."""

    typed = Signal(str)
    nudged = Signal(int)

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        self.setObjectName("spinner")
        fix_size(self, 122, 28)
        self._shown = ""
        self.field = QLineEdit(alignment=Qt.AlignmentFlag.AlignCenter)
        describe(self.field, name, tip)
        self.field.editingFinished.connect(self._finish)
        self.field.installEventFilter(self)
        self.less = self._nudger("−", name, -1)
        self.more = self._nudger("+", name, 1)
        row = QHBoxLayout(self)
        row.setContentsMargins(1, 1, 1, 1)
        row.setSpacing(0)
        for part in (self.less, self.field, self.more):
            row.addWidget(part)

    def _nudger(self, sign: str, name: str, by: int) -> QPushButton:
        made = button(sign, f"{'Raise' if by > 0 else 'Lower'} {name.lower()}", lambda: self.nudged.emit(by))
        fix_size(made, 24, 26)
        made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        made.setAutoRepeat(True)
        return made

    def show_text(self, text: str) -> None:
        if text != self._shown or not self.field.isModified():
            self._shown = text
            if self.field.text() != text:
                self.field.setText(text)
                self.field.setCursorPosition(0)
                self._fit_type()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_type()

    def _fit_type(self) -> None:
        """Set a long number in smaller type: with its end cut off, it would read as another."""
        size = zoomed(13)
        room = self.width() - 2 * self.less.width() - 9
        fitting = int(size * room / max(text_width(self._shown, size), 1))
        self.field.setFont(font(max(min(size, fitting), zoomed(SMALLEST_TYPE))))

    def _finish(self) -> None:
        text = self.field.text()
        self.field.setText(self._shown)
        if text != self._shown:
            self.typed.emit(text)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.MouseButtonRelease
            and not self.field.hasSelectedText()
            and not self.field.isModified()
        ):
            self.field.selectAll()
        if not isinstance(event, QKeyEvent) or event.key() not in _SPINNER_KEYS:
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress:
            if event.key() == Key.Key_Escape:
                self.field.setText(self._shown)
            self._finish()
            if event.key() in ARROWS:
                self.nudged.emit(1 if event.key() == Key.Key_Up else -1)
            else:
                self.field.clearFocus()
        return True


class Switch(QAbstractButton):
    """An on-off switch."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        self.setCheckable(True)
        fix_size(self, 38, 24)
        describe(self, name, tip, [Key.Key_Space])

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        track = QRectF(3, 3, 32, 18)
        with QPainter(self) as painter:
            painter.scale(current_zoom(), current_zoom())
            canvas = Canvas(painter, theme)
            canvas.box(track, theme.accent if self.isChecked() else theme.faint, radius=9)
            canvas.dot(QPointF(26 if self.isChecked() else 12, 12), 7, theme.card)
            if self.hasFocus():
                canvas.box(track.adjusted(-2, -2, 2, 2), None, theme.accent, radius=11)


class Fold(QPushButton):
    """A button that shows or hides the controls that are rarely wanted."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.setObjectName("fold")
        self.setCheckable(True)
        describe(self, text, f"Show or hide: {text}", [Key.Key_Space])

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        corners = ((-3.5, -2), (0, 1.5), (3.5, -2)) if self.isChecked() else ((-2, -3.5), (1.5, 0), (-2, 3.5))
        with QPainter(self) as painter:
            points = [QPointF(7 + x, self.height() / 2 + y) for x, y in corners]
            Canvas(painter, current_theme()).polyline(points, current_theme().muted, 1.5)


class Slider(QSlider):
    """A slider that runs from 0 to 1, and jumps to a click."""

    slid = Signal(float)
    STEPS = 100_000

    def __init__(self, name: str, tip: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setMaximum(self.STEPS)
        self.setSingleStep(self.STEPS // 20)
        describe(self, name, tip, [Key.Key_Left, Key.Key_Right])
        self.actionTriggered.connect(lambda: self.slid.emit(self.sliderPosition() / self.STEPS))

    def show_value(self, value: float) -> None:
        self.setValue(round(value * self.STEPS))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            value = QStyle.sliderValueFromPosition(0, self.STEPS, round(event.position().x()) - 8, self.width() - 16)
            self.slid.emit(value / self.STEPS)
