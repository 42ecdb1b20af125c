"""Finds the text in a window that is clipped, shortened or overlapping, whether a figure or Qt paints it."""

import itertools
from dataclasses import dataclass
from unittest.mock import patch

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPaintDevice, QPaintEngine, QRegion
from PySide6.QtWidgets import QGraphicsItem, QGraphicsView, QLabel, QScrollArea, QWidget

from convscope.figures import canvas
from convscope.figures.canvas import Canvas
from convscope.figures.theme import elided, font

SLACK = 1.0
"""Pixels that a glyph's soft edge may lose, or share with another."""


@dataclass(frozen=True)
class Text:
    words: str
    ink: QRectF
    """The box round its glyphs, in the window's coordinates."""
    shown: QRectF
    """What clipping leaves of that box."""


class _TextEngine(QPaintEngine):
    """Paints nothing, and notes each run of text with its box and its clip."""

    def __init__(self):
        super().__init__(QPaintEngine.PaintEngineFeature.AllFeatures)
        self.runs = []

    def drawTextItem(self, origin, item):
        painter, metrics, words = self.painter(), QFontMetricsF(item.font()), item.text().strip()
        if not words:
            return
        indent = metrics.horizontalAdvance(item.text().partition(words)[0])
        transform = painter.deviceTransform()
        ink = transform.mapRect(metrics.tightBoundingRect(words).translated(origin.x() + indent, origin.y()))
        clip = transform.mapRect(painter.clipBoundingRect()) if painter.hasClipping() else ink
        self.runs.append((words, ink, clip))

    def type(self):
        return QPaintEngine.Type.User

    def _ignore(self, *_):
        return True

    begin = end = _ignore

    def _skip(self, *_):
        pass

    updateState = drawPath = drawPolygon = drawPixmap = drawImage = drawTiledPixmap = _skip


class _TextDevice(QPaintDevice):
    def __init__(self, widget):
        super().__init__()
        self._widget, self.engine = widget, _TextEngine()

    def paintEngine(self):
        return self.engine

    def metric(self, metric):
        return self._widget.metric(metric)


def _place(widget):
    return QRect(widget.mapTo(widget.window(), QPoint()), widget.size())


def _room(widget):
    """Return the part of a widget that its ancestors leave. What can be scrolled to counts as shown."""
    room, parent = _place(widget), widget.parentWidget()
    if parent is None:
        return room
    outer = _room(parent)
    if isinstance(parent.parentWidget(), QScrollArea) and parent.parentWidget().widget() is widget:
        outer = QRect(outer.left(), room.top(), outer.width(), room.height())
    return room & outer


def _painted_by(widget):
    device = _TextDevice(widget)
    QWidget.render(widget, device, QPoint(), QRegion(), QWidget.RenderFlag(0))
    corner, room = _place(widget).topLeft().toPointF(), _room(widget).toRectF()
    return [
        Text(words, ink.translated(corner), (ink & clip).translated(corner) & room)
        for words, ink, clip in device.engine.runs
        # A figure reveals a grid by painting all of it through a clip.
        if ink.intersects(clip)
    ]


def _in_view(text, widget):
    """Say whether a text is on screen now, not scrolled away under something else."""
    return widget.visibleRegion().translated(_place(widget).topLeft()).intersects(text.ink.toRect())


def _inner(box):
    return box.adjusted(SLACK, SLACK, -SLACK, -SLACK) if min(box.width(), box.height()) > 2 * SLACK else box


def _uncached(self, _key, rect, _background, draw):
    with self.clipped(rect):
        draw(self)


def text_faults(window):
    """Return a sentence for each piece of text that cannot be read whole."""
    faults, texts = [], []

    def noting_elision(text, *style):
        if (shortened := elided(text, *style)) != text:
            faults.append(f"{text!r} is shortened to {shortened!r}")
        return shortened

    def noting_overflow(self, rect, text, size, *style, **options):
        if QFontMetricsF(font(size)).boundingRect(rect, Qt.TextFlag.TextWordWrap, text).height() > rect.height() + 3:
            faults.append(f"{text!r} has more lines than fit")
        paragraph(self, rect, text, size, *style, **options)

    paragraph = Canvas.paragraph
    for view in window.findChildren(QGraphicsView):
        for item in view.items():
            item.setCacheMode(QGraphicsItem.CacheMode.NoCache)
    with (
        patch.object(canvas, "elided", noting_elision),
        patch.multiple(Canvas, layer=_uncached, paragraph=noting_overflow),
    ):
        for widget in filter(QWidget.isVisible, window.findChildren(QWidget)):
            painted = _painted_by(widget)
            faults += [f"{text.words!r} is clipped" for text in painted if not text.shown.contains(_inner(text.ink))]
            texts += [text for text in painted if _in_view(text, widget)]
            # Qt does not paint the lines that do not fit.
            if isinstance(widget, QLabel) and widget.heightForWidth(widget.width()) > widget.height():
                faults.append(f"{widget.text()!r} has more lines than fit")
    for one, other in itertools.combinations(texts, 2):
        if one.ink.intersects(other.ink) and _inner(one.ink).intersects(other.ink) and one != other:
            faults.append(f"{one.words!r} overlaps {other.words!r}")
    return faults
