"""The open document, its history, and the messages that the window shows."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, Signal

from convscope.state.writes import WriteQueue
from convscope_core.document.document import Document
from convscope_core.document.edits import first_document
from convscope_core.document.history import History
from convscope_core.util.errors import ChoiceNeeded, InputError


@dataclass(frozen=True)
class Notice:
    """A message that interrupts nothing. One with choices stays until it is answered."""

    text: str
    is_error: bool = False
    choices: Mapping[str, Callable[[], object]] = field(default_factory=dict)


class Session(QObject):
    """The document on screen, with its history. Every edit goes through it, and so does every message."""

    changed = Signal()
    touched = Signal()
    """Work that lies outside the document, such as a training run, has changed."""
    replaced = Signal()
    """Another document is on screen, so what was being read for the last one is no longer wanted."""
    noticed = Signal(object)
    withdrawn = Signal(str)
    """The text of a question that no longer needs an answer."""
    progressed = Signal(str, object)
    """What long work is doing, which is empty once it has ended, and the function that cancels that work."""
    page_wanted = Signal(str)
    view_wanted = Signal(str, object)
    """A page, and the view that it is to open on."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.history = History(first_document())
        self._offer = ""
        self.writes = WriteQueue(self)
        self.writes.progressed.connect(self.progressed)
        self.writes.reported.connect(lambda text, is_error: self.noticed.emit(Notice(text, is_error)))

    @property
    def document(self) -> Document:
        return self.history.current

    def edit(self, change: Callable[[Document], Document], gesture: Hashable = None) -> None:
        """Apply an edit, or say why it cannot be made."""
        with self.reporting():
            self.history.record(change(self.document), gesture)
        self.changed.emit()

    def amend(self, change: Callable[[Document], Document]) -> None:
        """Apply a change that takes no place in the history."""
        self.history.amend(change(self.document))
        self.changed.emit()

    def start(self, history: History) -> None:
        """Put a history's document on screen."""
        if history is not self.history:
            self.history = history
            self.withdrawn.emit(self._offer)
            self.replaced.emit()
        self.changed.emit()

    def tell(self, text: str, choices: Mapping[str, Callable[[], object]] | None = None) -> None:
        """Show a message, with a button for each choice."""
        self.noticed.emit(Notice(text, choices=choices or {}))

    def offer(self, text: str, choices: Mapping[str, Callable[[], object]]) -> None:
        """Give choices that hold only while this document is on screen."""
        self._offer = text
        self.tell(text, choices)

    def ask(self, doubt: ChoiceNeeded, answer: Callable[..., object]) -> None:
        """Offer the ways to read something. `answer` is given the one chosen, as the option of that name."""
        choices = {
            meaning[0].upper() + meaning[1:]: partial(answer, **{doubt.option: key})
            for key, meaning in doubt.choices.items()
        }
        self.offer(doubt.question, choices)

    def complain(self, error: Exception | str) -> None:
        """Show an error."""
        self.noticed.emit(Notice(str(error), is_error=True))

    def attempt(self, run: Callable[[], object]) -> None:
        """Call a function, and show an InputError as a message."""
        with self.reporting():
            run()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an InputError as a message."""
        try:
            yield
        except InputError as error:
            self.complain(error)
