"""A pyqtgraph plot as vectors. Rendering its scene would give cached axes, and lines that ignore the scale."""

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen


def paint_plot(painter: QPainter, plot: pg.PlotWidget) -> None:
    box = plot.getViewBox()
    plot.scene().prepareForPaint()
    for side in ("left", "bottom"):
        _paint_axis(painter, plot.getAxis(side))
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setClipRect(area := box.sceneBoundingRect(), Qt.ClipOperation.IntersectClip)
    for item in plot.getPlotItem().items:
        if not item.isVisible():
            continue
        if isinstance(item, pg.PlotCurveItem):
            painter.strokePath(item.sceneTransform().map(item.getPath()), _scaling(item.opts["pen"]))
        elif isinstance(item, pg.InfiniteLine):
            across = box.mapViewToScene(QPointF(item.value(), 0)).x()
            line = QPainterPath(QPointF(across, area.top()))
            line.lineTo(across, area.bottom())
            painter.strokePath(line, _scaling(item.pen))
    painter.restore()


def _paint_axis(painter: QPainter, axis: pg.AxisItem) -> None:
    painter.save()
    painter.setTransform(axis.sceneTransform(), combine=True)
    painter.setFont(axis.style["tickFont"] or painter.font())
    if specs := axis.generateDrawSpecs(painter):
        spine, ticks, labels = specs
        axis.drawPicture(painter, spine, [(_scaling(pen), start, end) for pen, start, end in ticks], labels)
    painter.restore()


def _scaling(pen: QPen) -> QPen:
    scaling = QPen(pen)
    scaling.setCosmetic(False)
    return scaling
