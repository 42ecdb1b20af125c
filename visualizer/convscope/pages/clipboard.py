"""Reading what was copied or dropped: a file, a picture or a table of numbers."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QMimeData
from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QApplication

from convscope_core.io.layout import as_input
from convscope_core.io.loaded import Loaded
from convscope_core.io.loading import read
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.util.errors import InputError

Reader = Callable[..., Loaded]
"""A function that reads an array. It takes the options that a ChoiceNeeded asks for, by name."""


def clipboard_data() -> QMimeData:
    """Return what is on the clipboard. On some platforms, Qt gives None for an empty clipboard."""
    return QApplication.clipboard().mimeData() or QMimeData()


def local_file(data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()), None)


def clipboard_reader(data: QMimeData) -> tuple[str, Reader]:
    """Return a name for what was copied or dropped, and a function that reads it on any thread."""
    if path := local_file(data):
        return path.name, partial(read, path)
    text = data.text()
    png = QBuffer()
    if data.hasImage():
        writer = QImageWriter(png, b"png")
        writer.setQuality(90)
        writer.write(QImage(data.imageData()))
    picture = bytes(png.data().data())
    if not text.strip() and not picture:
        raise InputError("There is nothing to paste: copy an image, a file or a table of numbers first.")

    def read_copied(layout: str | None = None, table: str | None = None) -> Loaded:
        # A spreadsheet offers a picture of its cells as well, and a browser the address of its picture.
        if picture and not ("\t" in text or text.strip().count("\n")):
            from convscope_core.io.images import read_image

            return read_image(io.BytesIO(picture), "The pasted image")
        return as_input(parse_matrix(text, table=table), "The pasted text", layout)

    return "Pasted", read_copied
