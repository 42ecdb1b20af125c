"""The renderer's picture as PNG, SVG or the pages of a PDF."""

import re
from collections.abc import Iterable
from typing import BinaryIO

from PySide6.QtCore import QBuffer, QMarginsF, QRect, QRectF, QSizeF
from PySide6.QtGui import QImage, QImageWriter, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from convscope.export.offscreen import OffscreenRenderer
from convscope.figures.theme import FAMILY

DETAIL = 2
"""Photos in a drawing are sampled as for a picture this many times its size."""
PIXELS_PER_INCH = 96
FALLBACK_FONTS = "'Helvetica Neue', Arial, 'Liberation Sans', sans-serif"


class _VectorPainter(QPainter):
    """A painter that makes up for faults in Qt's SVG and PDF engines."""

    def restore(self) -> None:
        """Restore the painter's state. The SVG engine keeps the inner clip, unless the outer one is set again."""
        super().restore()
        if self.hasClipping():
            self.setClipPath(self.clipPath())

    def drawImage(self, target: QRectF, image: QImage, source: QRectF | None = None) -> None:  # type: ignore[override]
        """Draw an image with its pixels repeated.

        Qt's SVG ignores `source`, and many readers blur a small image whatever they are told.
        """
        image = image.copy(source.toRect()) if source else image
        shown = self.worldTransform().mapRect(target)
        room = self.device()
        across = max(int(min(shown.width(), room.width()) / image.width()), 1)
        down = max(int(min(shown.height(), room.height()) / image.height()), 1)
        super().drawImage(target, image.scaled(image.width() * across, image.height() * down))


def _paint_vectors(renderer: OffscreenRenderer, painter: QPainter) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
    painter.scale(DETAIL, DETAIL)
    renderer.paint(painter)
    painter.restore()


def write_png(file: BinaryIO, renderer: OffscreenRenderer) -> None:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(renderer.image())
    file.write(buffer.data().data())


def write_svg(file: BinaryIO, renderer: OffscreenRenderer, title: str) -> None:
    buffer = QBuffer()
    size = renderer.picture_size
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # It has clipping, which the default lacks.
    generator.setOutputDevice(buffer)
    generator.setResolution(PIXELS_PER_INCH * DETAIL)
    generator.setSize(size * DETAIL)
    generator.setViewBox(QRect(0, 0, size.width() * DETAIL, size.height() * DETAIL))
    generator.setTitle(title)
    generator.setDescription("Made with Convscope")
    with _VectorPainter(generator) as painter:
        _paint_vectors(renderer, painter)
    file.write(_tidied(bytes(buffer.data().data()).decode()).encode())


def _tidied(svg: str) -> str:
    """Drop the empty groups that Qt writes and the characters that XML forbids; help readers without our font."""
    svg = re.sub(r"<g [^>]*>\s*</g>\s*|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", svg)
    svg = svg.replace(f'font-family="{FAMILY}"', f'font-family="{FAMILY}, {FALLBACK_FONTS}"')
    return svg.replace("<image ", '<image style="image-rendering:pixelated" ')


def write_pdf(file: BinaryIO, renderer: OffscreenRenderer, title: str, pages: Iterable[object]) -> None:
    """Write a PDF. `pages` sets up the renderer for each page as it is iterated."""
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    inches = QSizeF(renderer.picture_size) / PIXELS_PER_INCH
    writer.setTitle(title)
    writer.setCreator("Convscope")
    writer.setResolution(PIXELS_PER_INCH * DETAIL)
    writer.setPageSize(QPageSize(inches, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch))
    writer.setPageMargins(QMarginsF())
    with _VectorPainter(writer) as painter:
        for number, _ in enumerate(pages):
            if number:
                writer.newPage()
            _paint_vectors(renderer, painter)
    file.write(buffer.data().data())
