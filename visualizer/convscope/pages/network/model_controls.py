"""Opening a model, saying how its input is normalised, and exporting a network."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QLineEdit

from convscope.pages.network.sizing import Sizing
from convscope.state.jobs import Worker
from convscope.state.training import Training
from convscope.widgets.commands import Command
from convscope.widgets.controls import Key, button, describe
from convscope.widgets.dialogs import ask_what_to_open, ask_where_to_save, may_replace
from convscope.widgets.form import Form
from convscope.widgets.zoom import fix_size
from convscope_core.io.loading import read_text
from convscope_core.io.matrices.cells import parse_number
from convscope_core.nn.model import Model
from convscope_core.nn.normalization import Normalization
from convscope_core.training.setup import NetworkSetup
from convscope_core.util.arrays import shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.numbers import number_text


def split_names(text: str) -> tuple[str, ...]:
    """Split class names: one a line or, on a single line, between commas."""
    lines = text.strip().splitlines()
    names = lines[0].split(",") if len(lines) == 1 else lines
    return tuple(name.strip() for name in names if name.strip())


def split_numbers(text: str) -> tuple[float, ...]:
    """Split numbers. A comma is a decimal point, unless a space follows it or the numbers have points of their own."""
    return tuple(map(parse_number, re.split(r"[,;]?\s+|;|,(?=[^,]*\.)", text.strip(" []()"))))


class ModelControls(QObject):
    """The sidebar section for an opened model's input, and the commands that export a network."""

    def __init__(self, form: Form, training: Training) -> None:
        super().__init__(form)
        self._form = form
        self._training = training
        self._session = training.session
        self._sizing = Sizing(self, training)
        self._worker = Worker(self)
        self._worker.refused.connect(self._session.complain)

    def open(self, path: Path, opened: Callable[[], object]) -> None:
        def read() -> tuple[Model, Normalization, tuple[str, ...]]:
            from convscope_core.formats.onnx.importing import import_model

            model, notes = import_model(path)
            return model, notes.normalization or Normalization(), notes.classes

        def take(found: tuple[Model, Normalization, tuple[str, ...]]) -> None:
            opened()
            self._sizing.edit(
                lambda setup: setup.with_model(*found),
                instead=lambda setup: replace(setup, data="mnist").with_model(*found),
            )

        self._worker.submit(read, take)

    def add_input(self) -> None:
        form = self._form
        setup = self._setup
        with form.when(lambda: setup().model), form.fold("Input: scaling, mean, class names"):
            form.segments(
                {1: "0 to 1", 255: "0 to 255"}, {1: "Divide pixels by 255", 255: "Leave pixels as they are"},
                lambda: setup().normalization.scale, lambda scale: self._set_normalization(scale=float(scale)),
            )  # fmt: skip
            for title, name in (("Mean", "mean"), ("Deviation", "deviation")):
                self._add_numbers(title, name)
            self._add_text(
                "Classes", "Names between commas, in the order of the outputs", lambda: ", ".join(setup().class_names),
                lambda text: self._name_classes(split_names(text)),
            )  # fmt: skip
            form.buttons(button("Open class names…", "A text file with one name a line", self._ask_for_names))
        form.note(self._mismatch)

    def _setup(self) -> NetworkSetup:
        return self._training.setup

    def _mismatch(self) -> str:
        run = self._training.run
        if not run:
            return ""
        if not run.data.labelled:
            return f"To test or train it, choose data with {run.network.classes:,} classes."
        data = self._setup().data
        shape = run.network.input_shape
        if isinstance(data, str) or data.sized_for(shape, run.network.classes) or data.image_shape[1:] == shape[1:]:
            return ""
        return f"The images are resized from {shape_text(data.image_shape[1:])} to {shape_text(shape[1:])}."

    def _set_normalization(self, **changes: object) -> None:
        self._training.edit(lambda setup: replace(setup, normalization=replace(setup.normalization, **changes)))

    def _add_numbers(self, title: str, name: str) -> None:
        self._add_text(
            title, f"The {name} that the input is normalised by: one number, or one for each channel",
            lambda: " ".join(map(number_text, getattr(self._setup().normalization, name))),
            lambda text: self._set_normalization(**{name: split_numbers(text)}),
        )  # fmt: skip

    def _add_text(self, name: str, tip: str, read: Callable[[], str], write: Callable[[str], object]) -> None:
        line_edit = QLineEdit(maxLength=1_000_000)
        fix_size(line_edit, 150)
        describe(line_edit, name, tip, (Key.Key_Return, Key.Key_Enter))
        line_edit.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

        def finish() -> None:
            if line_edit.isModified():
                line_edit.setModified(False)
                self._session.attempt(lambda: write(line_edit.text()))
                self._form.refresh()

        def update() -> None:
            if not line_edit.isModified():
                line_edit.setText(read())
                line_edit.setCursorPosition(0)

        line_edit.editingFinished.connect(finish)
        line_edit.returnPressed.connect(line_edit.clearFocus)
        self._form.add(line_edit, update, name)

    def _name_classes(self, names: tuple[str, ...]) -> None:
        count = self._setup().network().classes
        if len(names) not in (0, count):
            raise InputError(f"The model has {count:,} outputs, but that is {len(names):,} names.")
        self._training.edit(lambda setup: replace(setup, class_names=names))

    def _ask_for_names(self) -> None:
        if path := ask_what_to_open(self._form, "Open class names", (".txt", ".csv", ".names")):
            self._session.attempt(lambda: self._name_classes(split_names(read_text(path))))

    def _export(self, suffix: str, kind: str) -> None:
        from convscope_core.formats.model_export import export_model, exported_paths

        run = self._training.run
        setup = self._setup()
        writes = self._session.writes
        if not run:
            return
        # Taken before the dialog, behind which training goes on.
        model = run.model_shown(setup)
        names = run.class_names(setup)
        if not (path := ask_where_to_save(self._form, f"Export as {kind}", "network", {suffix: kind}, writes.paths)):
            return
        paths = exported_paths(path)
        if all(may_replace(self._form, companion, writes.paths) for companion in paths[1:]):
            writes.add(paths, lambda: export_model(path, model, setup.normalization, names))

    def commands(self) -> list[Command]:
        return [
            Command(
                "File:export",
                "Export the network as ONNX…",
                lambda: self._export(".onnx", "ONNX model"),
                (),
                lambda: self._training.run,
            ),
            Command(
                "File:export",
                "Export the network for PyTorch…",
                lambda: self._export(".py", "PyTorch script"),
                (),
                lambda: self._training.run,
            ),
        ]
