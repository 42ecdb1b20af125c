"""The dialog that asks what to export. It stays out of the way, so the scene can still be changed."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtWidgets import QDialog, QFormLayout, QHBoxLayout, QLineEdit, QWidget

from convscope.export.formats import FORMATS, SCENE_SECONDS, Library, Options, parse_size
from convscope.widgets.controls import Choice, button, describe, label
from convscope.widgets.style import current_theme
from convscope_core.util.errors import InputError


@dataclass(frozen=True)
class Product:
    """One thing that can be exported: an entry of the dialog's list."""

    suffix: str
    library: Library = "numpy"
    whole_lesson: bool = False


_PRODUCTS = {
    "The figure": {Product(suffix): FORMATS[suffix].title for suffix in (".png", ".svg", ".pdf")},
    "The animation": {Product(suffix): FORMATS[suffix].title for suffix in (".gif", ".mp4")},
    "The worked example": {
        Product(".tex"): "LaTeX document",
        Product(".py"): "NumPy program",
        Product(".py", "torch"): "PyTorch program",
    },
    "The whole lesson": {
        Product(".pdf", whole_lesson=True): "PDF handout, a page a step",
        Product(".mp4", whole_lesson=True): "MP4 of the steps in turn",
    },
}


def _text_if_shown(field: QLineEdit) -> str:
    return field.text().strip() if field.isVisible() else ""


class ExportDialog(QDialog):
    """Asks for a product, a size and a length."""

    def __init__(self, parent: QWidget, export: Callable[[Product, Options], bool]) -> None:
        """`export` says whether it began."""
        super().__init__(parent)
        self.setWindowTitle("Export")
        self._export = export
        self._product = Product(".png")
        self.choice = Choice("Format", "What to export")
        self.size_field = QLineEdit()
        self.seconds_field = QLineEdit()
        self.choice.offer(_PRODUCTS)
        self.choice.setMinimumWidth(260)
        self.choice.chosen.connect(self.choose)
        describe(self.size_field, "Size", "Width and height, in pixels")
        describe(self.seconds_field, "Seconds", "How long the movie lasts, however many steps it has")
        self.problem = label(style="problem", wraps=True)
        self.save = button("Save…", "Choose a file, and export to it", self._save, "primary")
        self.save.setDefault(True)
        buttons = QHBoxLayout()
        buttons.addStretch(1)
        buttons.addWidget(button("Close", "Close this dialog (Esc)", self.reject))
        buttons.addWidget(self.save)
        self._form = QFormLayout(self)
        self._form.setContentsMargins(20, 18, 20, 16)
        self._form.setSpacing(10)
        self._form.setSizeConstraint(QFormLayout.SizeConstraint.SetFixedSize)
        self._form.addRow("Format", self.choice)
        self._form.addRow("Size", self.size_field)
        self._form.addRow("Seconds", self.seconds_field)
        self._form.addRow(self.problem)
        self._form.addRow(buttons)
        self.choose(self._product)

    def choose(self, product: Product) -> None:
        self._product = product
        chosen = FORMATS[product.suffix]
        self.choice.show_value(product)
        # A field that hides would hand the focus, and with it Enter, to Close.
        self.choice.setFocus()
        self.size_field.setPlaceholderText("{} × {}".format(*chosen.size))
        self.seconds_field.setPlaceholderText(f"{SCENE_SECONDS} a step" if product.whole_lesson else str(SCENE_SECONDS))
        self._form.setRowVisible(self.size_field, chosen.kind != "text")
        self._form.setRowVisible(self.seconds_field, chosen.kind == "movie")
        self._form.setRowVisible(self.problem, False)

    def _options(self) -> Options:
        size = _text_if_shown(self.size_field)
        length = _text_if_shown(self.seconds_field)
        try:
            seconds = float(length) if length else None
        except ValueError:
            raise InputError("The length is a number of seconds, such as 8.") from None
        pixels = parse_size(size) if size else FORMATS[self._product.suffix].size
        return Options(pixels, seconds, current_theme().name, self._product.library)

    def _save(self) -> None:
        try:
            if self._export(self._product, self._options()):
                self.choose(self._product)
                self.accept()
        except InputError as error:
            self.problem.setText(str(error))
            self._form.setRowVisible(self.problem, True)
