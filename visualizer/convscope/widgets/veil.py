"""Dimming a result that is out of date, with a sign that the new one is on its way."""

import math

from PySide6.QtCore import QElapsedTimer, QEvent, QObject, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from convscope.figures.canvas import Canvas, colour
from convscope.state.feed import Feed
from convscope.widgets.style import current_theme
from convscope.widgets.zoom import current_zoom

OPACITY = 0.8
TICK_MILLISECONDS = 40
FADE_MILLISECONDS = 120
SIGN_MILLISECONDS = 300
"""How long a wait must last to get a sign. A shorter one would be over before the sign could be read."""
PULSE_MILLISECONDS = 1600
_SIGN = QRectF(-74, -22, 148, 44)


class Veil(QWidget):
    """A dimming layer that lies over its host while the feed is overdue. Keys and the pointer go through it."""

    def __init__(self, host: QWidget, feed: Feed, has_sign: bool = True) -> None:
        """`has_sign` is off for the veils of a page's smaller parts, since a page needs only one sign."""
        super().__init__(host)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._host = host
        self._feed = feed
        self._has_sign = has_sign
        self._age = QElapsedTimer()
        self._ticker = QTimer(self, interval=TICK_MILLISECONDS)
        self._ticker.timeout.connect(self._tick)
        self._faded_in = False
        self.hide()
        host.installEventFilter(self)
        feed.changed.connect(self._follow)

    @property
    def shows_sign(self) -> bool:
        return self._has_sign and self.isVisible() and self._feed.busy and self._age.hasExpired(SIGN_MILLISECONDS)

    def _follow(self) -> None:
        if not self._feed.overdue:
            self._ticker.stop()
            self.hide()
            return
        if self.isHidden():
            self._age.start()
            self._faded_in = False
            self.setGeometry(self._host.rect())
            self.show()
        if not self._ticker.isActive():
            self._ticker.start()

    def _tick(self) -> None:
        """Repaint no more than moves, since whatever lies under a repainted part is painted again too."""
        if not self._faded_in:
            self._faded_in = self._age.hasExpired(FADE_MILLISECONDS)
            self.update()
            return
        if self._has_sign:
            sign = QRectF(QPointF(), _SIGN.size() * current_zoom())
            sign.moveCenter(QRectF(self.rect()).center())
            self.update(sign.toAlignedRect().adjusted(-2, -2, 2, 2))
        if not (self._has_sign and self._feed.busy):
            self._ticker.stop()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.setGeometry(self._host.rect())
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            canvas = Canvas(painter, current_theme())
            painter.setOpacity(OPACITY * min(self._age.elapsed() / FADE_MILLISECONDS, 1))
            painter.fillRect(self.rect(), colour(canvas.theme.page))
            painter.setOpacity(1)
            if self.shows_sign:
                painter.translate(QRectF(self.rect()).center())
                painter.scale(current_zoom(), current_zoom())
                self._draw_sign(canvas)

    def _draw_sign(self, canvas: Canvas) -> None:
        theme = canvas.theme
        canvas.box(_SIGN, theme.card, theme.faint, radius=_SIGN.height() / 2)
        canvas.text(_SIGN.left() + 22, 0, "Working", 16)
        for place in range(3):
            phase = self._age.elapsed() / PULSE_MILLISECONDS - place / 6
            canvas.painter.setOpacity(0.6 + 0.4 * math.sin(math.tau * phase))
            canvas.dot(QPointF(_SIGN.right() - 47 + 11 * place, 1), 3, theme.accent)
