"""What the pages of the Backprop tab share: the switch between them, and the gradient that comes in."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import QMimeData

from convscope.pages.cell_writers import write_input, write_weights
from convscope.pages.clipboard import clipboard_data, local_file
from convscope.pages.input_choice import add_input_choice
from convscope.pages.layer_controls import LayerControls
from convscope.pages.opening import Opener
from convscope.pages.stepping import SteppingPage
from convscope.state.session import Session
from convscope.state.stepper import Stepper
from convscope.widgets.cell_editor import Corner, Writers
from convscope.widgets.commands import Command
from convscope.widgets.controls import button, describe
from convscope.widgets.dialogs import ask_what_to_open
from convscope.widgets.form import Form
from convscope_core.document import edits
from convscope_core.document.backprop_edits import (
    output_symbol,
    with_backprop,
    with_given,
    with_given_at,
    with_upstream,
)
from convscope_core.document.document import Document
from convscope_core.document.page_keys import PageKey
from convscope_core.document.views import StepperView
from convscope_core.explain.backward.trace import MAP_GRADIENTS
from convscope_core.explain.grids import GridKind
from convscope_core.explain.trace import Trace
from convscope_core.io.loading import IMAGE_SUFFIXES, MATRIX_SUFFIXES, read_array
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.util.arrays import Array

_PAGES = {"backprop": "Gradients", "nudge": "Nudge", "learn": "Learn", "check": "Check"}
_PAGE_TIPS = {
    "backprop": "Step through the backward pass",
    "nudge": "Check a gradient by moving one number a little",
    "learn": "Watch gradient descent recover a hidden kernel",
    "check": "Compare your own result with the right one",
}
_UPSTREAM_TIPS = {
    "ones": "The loss is the sum of the outputs",
    "typed": "Type the gradient into the figure, or paste it",
    "target": "The loss is half the squared error against a target that you type or paste",
}


def add_page_switch(form: Form, key: PageKey) -> None:
    form.heading("Backprop")
    form.segments(_PAGES, _PAGE_TIPS, lambda: key, form.session.page_wanted.emit)


def _write_given(
    kind: GridKind, document: Document, corner: Corner, block: Array, _fractions: Iterable[str]
) -> Document:
    return with_given_at(document, kind, *corner, block)


WRITERS: Writers = {
    "kernel": write_weights,
    "input": write_input,
    "target": partial(_write_given, "target"),
    **{kind: partial(_write_given, kind) for kind in MAP_GRADIENTS},
}


class BackwardPage(SteppingPage):
    """The base of the Backprop pages that step: the controls of the layer and of the incoming gradient."""

    def __init__(self, session: Session, opener: Opener, key: PageKey, build: Callable[[Document], Trace]) -> None:
        super().__init__(Stepper(session, build, StepperView()), WRITERS)
        self.opener = opener
        add_page_switch(self.form, key)

    def take_array(self, values: Array) -> None:
        """Take an array that was pasted or opened."""
        self.session.edit(lambda document: with_given(document, values))

    def paste(self, clipboard: QMimeData) -> bool:
        return super().paste(clipboard) or self.read_array(clipboard, self.take_array)

    def read_array(self, data: QMimeData, take: Callable[[Array], None]) -> bool:
        """Read numbers with the axes that they come with. Return False for anything else, such as a picture."""
        path = local_file(data)
        if path and path.suffix.lower() in MATRIX_SUFFIXES:
            reader = partial(read_array, path)
        elif not path and data.text().strip():
            reader = partial(parse_matrix, data.text())
        else:
            return False
        self.opener.read(reader, lambda loaded: take(loaded.values))
        return True

    def add_array_buttons(self, what: str, take: Callable[[Array], None]) -> None:
        def paste() -> None:
            if not self.read_array(clipboard_data(), take):
                self.session.complain("There are no numbers to paste. Copy a printed array or a table first.")

        def ask() -> None:
            if path := ask_what_to_open(self, f"Open {what}", (*MATRIX_SUFFIXES, *IMAGE_SUFFIXES)):
                self.opener.read(partial(read_array, path), lambda loaded: take(loaded.values))

        self._add_paste_and_open(what, paste, ask)

    def _add_paste_and_open(self, what: str, paste: Callable[[], None], ask: Callable[[], None]) -> None:
        pasting = button("Paste", "", paste)
        opening = button("Open…", "", ask)
        # A page has several such pairs, so the names say which is which.
        describe(pasting, f"Paste {what}")
        describe(opening, f"Open {what}", f"Open {what} from a file")
        self.form.buttons(pasting, opening)

    def add_upstream_controls(self) -> None:
        form = self.form
        session = self.session
        form.heading("The gradient that comes in")
        form.segments(
            {"ones": "All ones", "typed": "Typed", "target": "From a loss"},
            _UPSTREAM_TIPS,
            lambda: session.document.backprop.upstream,
            lambda upstream: session.edit(lambda document: with_upstream(document, upstream)),
        )
        with form.when(lambda: session.document.backprop.upstream != "ones"):
            form.note(self._how_to_give)
            self.add_array_buttons("the gradient or the target", partial(BackwardPage.take_array, self))

    def _how_to_give(self) -> str:
        document = self.session.document
        grid = "the target T" if document.backprop.upstream == "target" else f"∂L/∂{output_symbol(document)}"
        return f"Double-click {grid} to type."

    def add_layer_controls(self, shows_grad_x: Callable[[], bool] = lambda: True) -> None:
        form = self.form
        session = self.session
        with form.when(lambda: len(session.document.bank.weights) > 1):
            self._add_index(
                "Filter",
                "Whose weights and bias are shown (F)",
                lambda document: (document.bank.selected, len(document.bank.weights)),
                edits.selecting,
            )
        with form.when(lambda: session.document.channels > 1 and shows_grad_x()):
            self._add_index(
                "∂L/∂X channel",
                "Which channel of the input's gradient is shown",
                lambda document: (min(document.backprop.channel, document.channels - 1), document.channels),
                lambda document, channel: with_backprop(document, channel=channel),
            )
        add_input_choice(self.form)
        self._add_paste_and_open("the input", self.opener.paste, self.opener.ask)
        controls = LayerControls(form)
        controls.add_kernel(
            partial(self._add_paste_and_open, "the kernel", self.opener.paste_kernel, self.opener.ask_for_kernel)
        )
        controls.add_window()
        controls.add_activation()
        controls.add_pooling()
        form.refresh()

    def commands(self) -> list[Command]:
        return [*super().commands(), *self.opener.kernel_commands()]

    def _add_index(
        self,
        name: str,
        tip: str,
        read: Callable[[Document], tuple[int, int]],
        choose: Callable[[Document, int], Document],
    ) -> None:
        """Add a spinner that chooses one of several, and wraps round. `read` gives the index and the count."""
        session = self.session
        self.form.integer(
            name,
            tip,
            lambda: read(session.document)[0],
            lambda index: session.amend(lambda document: choose(document, index % read(document)[1])),
            least=-1,
            most=10**6,
        )
