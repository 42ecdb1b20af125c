"""Presenting: the whole screen for the figure, with the controls a move of the pointer away."""

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QScreen
from PySide6.QtWidgets import QApplication, QWidget

from convscope.figures.canvas import Canvas, colour
from convscope.widgets.form import SIDEBAR_WIDTH
from convscope.widgets.style import current_theme
from convscope.widgets.zoom import zoomed

EDGE = 3
HALO = 34


class _Halo(QWidget):
    """The ring that highlights the pointer."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFixedSize(2 * HALO, 2 * HALO)
        self.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            accent = current_theme().accent
            area = self.rect().toRectF().adjusted(2, 2, -2, -2)
            Canvas(painter, current_theme()).box(area, colour(accent, 0.16), accent, HALO, 3)


class Presenter(QObject):
    """Puts the window on the full screen, and says when its controls should show."""

    changed = Signal()

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._halo = _Halo(window)
        self.active = False
        self.shows_controls = False
        self.highlights_pointer = True
        self._pinned = False
        self._geometry = window.saveGeometry()

    def start(self, screen: QScreen | None = None) -> None:
        window = self._window
        if not self.active:
            self._geometry = window.saveGeometry()
        self.active = True
        self.shows_controls = False
        self._pinned = False
        if screen and screen is not window.screen():
            window.showNormal()
            window.setScreen(screen)
            window.move(screen.geometry().topLeft())
        self.changed.emit()
        window.showFullScreen()
        window.windowHandle().installEventFilter(self)

    def stop(self) -> None:
        if self.active:
            self.active = False
            self._window.windowHandle().removeEventFilter(self)
            self._halo.hide()
            self._window.showNormal()
            self._window.restoreGeometry(self._geometry)
            self.changed.emit()

    def toggle(self) -> None:
        if self.active:
            self.stop()
        else:
            self.start()

    def toggle_controls(self) -> None:
        self.shows_controls = not self.shows_controls
        self._pinned = self.shows_controls
        self.changed.emit()

    def toggle_pointer(self) -> None:
        self.highlights_pointer = not self.highlights_pointer
        self._halo.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent) and event.type() == QEvent.Type.MouseMove:
            self._follow(event.position(), bool(event.buttons()))
        elif event.type() in (QEvent.Type.Leave, QEvent.Type.KeyPress, QEvent.Type.ShortcutOverride):
            self._halo.hide()
        return False

    def _follow(self, point: QPointF, dragging: bool) -> None:
        """Move the halo, and show the controls while the pointer has reached an edge and stays near it."""
        self._halo.move(point.toPoint() - QPoint(HALO, HALO))
        self._halo.setVisible(self.highlights_pointer)
        self._halo.raise_()
        to_bottom = self._window.height() - point.y()
        at_edge = point.x() <= EDGE or to_bottom <= EDGE
        near = point.x() < zoomed(SIDEBAR_WIDTH + 60) or min(to_bottom, point.y()) < zoomed(100)
        busy = dragging or self._pinned or QApplication.activePopupWidget()
        wanted = at_edge or (self.shows_controls and near)
        if not busy and wanted != self.shows_controls:
            self.shows_controls = wanted
            self.changed.emit()
