"""Bringing an input or a kernel in: from a file, a drop or the clipboard. A failure leaves the open work as it was."""

import io
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QBuffer, QMimeData, QObject, Signal
from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QApplication, QWidget

from convscope.state.jobs import Worker
from convscope.state.preferences import note_recent
from convscope.state.session import Session
from convscope.widgets.commands import Command
from convscope.widgets.dialogs import ask_what_to_open
from convscope_core.document import edits
from convscope_core.document.document import Source
from convscope_core.formats.unsupported_formats import FOREIGN, advice, conversion_line
from convscope_core.io.layout import as_input
from convscope_core.io.loaded import ImagePage
from convscope_core.io.loading import IMAGE_SUFFIXES, MATRIX_SUFFIXES, Loaded, read, read_array
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.util.errors import ChoiceNeeded, InputError

PAGES_OFFERED = 8

Reader = Callable[..., Loaded]
"""Takes the options that a ChoiceNeeded asks for, by name."""


def clipboard_data() -> QMimeData:
    """On some platforms, Qt gives None for an empty clipboard."""
    return QApplication.clipboard().mimeData() or QMimeData()


def local_file(data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()), None)


def clipboard_reader(data: QMimeData) -> tuple[str, Reader]:
    """Return a name for what was copied or dropped, and a function that reads it on any thread."""
    if path := local_file(data):
        return path.name, partial(read, path)
    text, png = data.text(), QBuffer()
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


class Opener(QObject):
    opened_input = Signal()
    recent_changed = Signal()

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self.handlers: dict[str, Callable[[Path], object]] = {}
        """What opens the files that are not inputs, by suffix."""
        self._question = ""
        """What was last said or asked about a file. The next file makes it stale."""
        self.worker = Worker(self)
        session.replaced.connect(self.worker.cancel)
        self.worker.refused.connect(session.complain)

    def choose(self, suffixes: tuple[str, ...] = ()) -> Path | None:
        return ask_what_to_open(self._window, "Open", suffixes or (*IMAGE_SUFFIXES, *MATRIX_SUFFIXES, *self.handlers))

    def ask(self, suffixes: tuple[str, ...] = ()) -> None:
        if path := self.choose(suffixes):
            self.open(path)

    def kernel_commands(self) -> list[Command]:
        return [
            Command("File", "Open a kernel…", self.ask_for_kernel),
            Command("Edit:clipboard", "Paste as kernel", self.paste_kernel, ("Ctrl+Shift+V",)),
        ]

    def ask_for_kernel(self) -> None:
        if path := ask_what_to_open(self._window, "Open a kernel", MATRIX_SUFFIXES):
            self.read(partial(read_array, path), self._take_kernel)

    def paste_kernel(self) -> None:
        self.read(partial(parse_matrix, QApplication.clipboard().text()), self._take_kernel)

    def _take_kernel(self, loaded: Loaded) -> None:
        self._session.edit(lambda document: edits.with_kernel(document, np.atleast_2d(loaded.values), loaded.fractions))

    def open(self, path: Path) -> None:
        self._session.withdrawn.emit(self._question)
        if handler := self.handlers.get(path.suffix.lower()):
            self._session.attempt(lambda: handler(path))
        elif path.suffix.lower() in FOREIGN:
            line = conversion_line(path)
            self._session.tell(advice(path), {"Copy that line": lambda: QApplication.clipboard().setText(line)})
        else:
            self.read(partial(read, path), partial(self._take_file, path), "input")

    def note(self, path: Path) -> None:
        note_recent(path)
        self.recent_changed.emit()

    def paste(self) -> None:
        self.take(clipboard_data())

    def take(self, data: QMimeData) -> None:
        with self._session.reporting():
            if path := local_file(data):
                self.open(path)
            else:
                name, reader = clipboard_reader(data)
                self.read(reader, partial(self._take_input, name), "input")

    def read(self, reader: Reader, then: Callable[[Loaded], object], subject: Hashable = None) -> None:
        """Read in the background. If the file can be read in several ways, ask which and read again.

        Only a read for the same `subject`, or else for the same `then`, takes the place of this one.
        """
        self._session.withdrawn.emit(self._question)

        def work() -> Loaded | ChoiceNeeded:
            try:
                return reader()
            except ChoiceNeeded as doubt:
                return doubt

        def done(result: Loaded | ChoiceNeeded) -> None:
            if isinstance(result, Loaded):
                if result.page and result.page.count > 1:
                    self._offer_pages(
                        result.page, result.scale_note, lambda key: self.read(partial(reader, array=key), then, subject)
                    )
                elif result.scale_note:
                    self._question = result.scale_note
                    self._session.tell(self._question)
                self._session.attempt(lambda: then(result))
                return
            self._question = result.question
            self._session.ask(result, lambda **answer: self.read(partial(reader, **answer), then, subject))

        self.worker.submit(work, done, subject=subject or then)

    def _offer_pages(self, page: ImagePage, note: str, turn_to: Callable[[str], object]) -> None:
        """Of a long stack, offer the pages nearby and a few from all along it."""
        nearby = range(max(page.number - PAGES_OFFERED, 1), min(page.number + PAGES_OFFERED, page.count) + 1)
        spread = np.linspace(1, page.count, PAGES_OFFERED).round().astype(int).tolist()
        numbers = sorted({*nearby, *spread} - {page.number})
        self._question = f"Opened {page.file_name} at {page}. {note}".rstrip()
        self._session.tell(
            self._question, {f"{page.noun.title()} {number:,}": partial(turn_to, str(number)) for number in numbers}
        )

    def _take_file(self, path: Path, loaded: Loaded) -> None:
        self._take_input(path.name, loaded)
        self.note(path)

    def _take_input(self, name: str, loaded: Loaded) -> None:
        source = Source.of_file(name, loaded)
        self._session.edit(lambda document: edits.with_source(document, source))
        self.opened_input.emit()
