"""The bar that plays, steps and scrubs."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QFrame, QHBoxLayout, QWidget

from convscope.figures.canvas import Canvas, colour
from convscope.state.player import Player, shortcut_of
from convscope.widgets.controls import Segments, Slider, describe, label
from convscope.widgets.style import current_theme
from convscope.widgets.zoom import current_zoom, fix_size

BUTTON_SIDE = 38
ROOMY_WIDTH = 900
"""The least width at which the bar shows the speed. A narrower one leaves it to the keys and the menu."""

_Shape = tuple[tuple[float, float], ...]


def _bar(left: float, width: float, reach: float) -> _Shape:
    return (left, -reach), (left + width, -reach), (left + width, reach), (left, reach)


def _mirrored(shapes: tuple[_Shape, ...]) -> tuple[_Shape, ...]:
    return tuple(tuple((-x, y) for x, y in shape) for shape in shapes)


_FORWARD = (((-3.5, -5), (5, 0), (-3.5, 5)),)
_END = (((-5.5, -5), (3, 0), (-5.5, 5)), _bar(3.5, 2, 5))
_GLYPHS = {
    "start": _mirrored(_END),
    "back": _mirrored(_FORWARD),
    "play": (((-4.5, -7), (7.5, 0), (-4.5, 7)),),
    "pause": (_bar(-5.5, 4, 6.5), _bar(1.5, 4, 6.5)),
    "forward": _FORWARD,
    "end": _END,
}


class _GlyphButton(QAbstractButton):
    """One of the transport's buttons, which shows a shape in place of a title."""

    def __init__(self, glyph: str, name: str, key: str, run: Callable[[], object]) -> None:
        super().__init__()
        self.glyph = glyph
        fix_size(self, BUTTON_SIDE, BUTTON_SIDE)
        self.setAutoRepeat(glyph in ("back", "forward"))
        describe(self, name, f"{name} ({key})", [Qt.Key.Key_Space])
        self.clicked.connect(lambda: run())

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        rect = QRectF(0, 0, BUTTON_SIDE, BUTTON_SIDE)
        is_main = self.glyph in ("play", "pause")
        with QPainter(self) as painter:
            painter.scale(current_zoom(), current_zoom())
            canvas = Canvas(painter, theme)
            if is_main:
                canvas.dot(rect.center(), 18, theme.accent, theme.ink if self.hasFocus() else None, width=2)
            else:
                fill = theme.accent_wash if self.isDown() else theme.card
                edge = theme.accent if self.hasFocus() else theme.line
                canvas.box(rect.adjusted(2.5, 2.5, -2.5, -2.5), fill, edge, radius=8)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour(theme.on_accent if is_main else theme.ink))
            for shape in _GLYPHS[self.glyph]:
                painter.drawPolygon([rect.center() + QPointF(*corner) for corner in shape])


class Transport(QFrame):
    """The controls of a `Player`: play, step, the unit of a step, the position and the speed."""

    def __init__(self, player: Player) -> None:
        super().__init__()
        self.setObjectName("transport")
        fix_size(self, height=58)
        self.setMinimumWidth(640)
        self._player = player
        self._play = _GlyphButton("play", "Play or pause", "Space", player.toggle)
        tips = {unit: f"Step by {title.lower()} ({shortcut_of(unit)})" for unit, title in player.units.items()}
        self._units = Segments(player.units, tips)
        if not player.units:
            self._units.hide()
        self._units.chosen.connect(player.set_unit)
        self._scrubber = Slider("Position", "Drag to any position (Home, End)")
        self._scrubber.slid.connect(player.scrub)
        self._status = label(style="muted")
        self._speed = Slider("Speed", "Speed")
        self._speed.setObjectName("quiet")
        fix_size(self._speed, 88)
        self._speed.slid.connect(player.set_speed)
        self._pace = QWidget()
        pace = QHBoxLayout(self._pace)
        pace.setContentsMargins(0, 0, 0, 0)
        pace.setSpacing(8)
        pace.addWidget(label("Speed", "muted"))
        pace.addWidget(self._speed)
        self._shown: tuple[object, ...] = ()
        self._offered: list[str] = []

        row = QHBoxLayout(self)
        row.setContentsMargins(16, 0, 18, 0)
        row.setSpacing(2)
        row.addWidget(_GlyphButton("start", "To the start", "Home", lambda: player.scrub(0)))
        row.addWidget(_GlyphButton("back", "Step back", "Left", lambda: player.step(-1)))
        row.addWidget(self._play)
        row.addWidget(_GlyphButton("forward", "Step forward", "Right", lambda: player.step(1)))
        row.addWidget(_GlyphButton("end", "To the end", "End", lambda: player.scrub(1)))
        row.addSpacing(14)
        row.addWidget(self._units)
        row.addSpacing(18)
        row.addWidget(self._scrubber, 1)
        row.addSpacing(12)
        row.addWidget(self._status)
        row.addSpacing(0)
        row.addWidget(self._pace)
        player.changed.connect(self._refresh)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        roomy = self.width() >= ROOMY_WIDTH
        self._pace.setVisible(roomy)
        for unit, button in self._units.buttons.items():
            button.setHidden(unit not in self._offered)
        fix_size(self._units, (70 if roomy else 60) * len(self._offered))
        fix_size(self._status, 196 if roomy else 160)

    def _refresh(self) -> None:
        player = self._player
        self._scrubber.show_value(player.progress)
        self._status.setText(player.status)
        self._units.show_value(player.unit)
        if (offered := list(filter(player.offers, player.units))) != self._offered:
            self._offered = offered
            self._fit()
        shown = (player.playing, player.view.speed, player.pace)
        if shown != self._shown:
            self._shown = shown
            self._play.glyph = "pause" if player.playing else "play"
            self._play.update()
            self._speed.show_value(player.view.speed)
            self._speed.setToolTip(f"Speed: {player.pace} (, and .)")
