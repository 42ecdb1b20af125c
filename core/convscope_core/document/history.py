"""Undo and redo: a list of documents."""

import time
from collections.abc import Callable, Hashable

from convscope_core.document.document import Document
from convscope_core.util.structs import arrays_in, same

MOST_ENTRIES = 1000
MOST_BYTES = 500_000_000


class History:
    """The documents that Undo and Redo move between."""

    def __init__(self, document: Document) -> None:
        self._documents = [document]
        self._index = 0
        self._gesture: Hashable = None
        self.used_at = 0.0
        """When it was last edited, undone or redone."""

    @property
    def current(self) -> Document:
        return self._documents[self._index]

    @property
    def can_undo(self) -> bool:
        return self._index > 0

    @property
    def can_redo(self) -> bool:
        return self._index < len(self._documents) - 1

    def record(self, document: Document, gesture: Hashable = None) -> None:
        """Add an entry. Edits in a row that name the same gesture, such as one drag, share one."""
        if same(document, self.current):
            return
        self.used_at = time.perf_counter()
        continues = gesture is not None and gesture == self._gesture
        kept = self._index if continues else self._index + 1
        del self._documents[kept:]
        # A gesture that ends where it began, such as cancelled typing, leaves nothing to undo.
        returned = continues and same(document, self._documents[-1])
        if not returned:
            self._documents.append(document)
        self._gesture = None if returned else gesture
        self._forget_oldest()
        self._index = len(self._documents) - 1

    def amend(self, document: Document) -> None:
        """Replace the present entry, for a change that is not worth undoing."""
        self._documents[self._index] = document

    def amend_all(self, change: Callable[[Document], Document]) -> None:
        """Change every entry, for a change that Undo must not take back."""
        self._documents = [change(document) for document in self._documents]

    def move(self, steps: int) -> None:
        self._index = min(max(self._index + steps, 0), len(self._documents) - 1)
        self.used_at = time.perf_counter()
        self._gesture = None

    def _forget_oldest(self) -> None:
        """Keep what fits the limits, and always the entry before the newest."""
        counted: set[int] = set()
        total = 0
        for age, document in enumerate(reversed(self._documents)):
            for array in arrays_in(document):
                if id(array) not in counted:
                    counted.add(id(array))
                    total += array.nbytes
            if age > 1 and (total > MOST_BYTES or age >= MOST_ENTRIES):
                del self._documents[:-age]
                return
