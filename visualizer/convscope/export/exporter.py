"""Export, as a part of the window."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication, QPushButton, QWidget

from convscope.export.child import export_in_child
from convscope.export.dialog import ExportDialog, Product
from convscope.export.formats import FORMATS, Library, Options
from convscope.export.painting import page_image
from convscope.pages.navigator import PageNavigator
from convscope.state.session import Session
from convscope.state.stepper import Stepper
from convscope.widgets.commands import Command
from convscope.widgets.controls import button
from convscope.widgets.dialogs import ask_where_to_save
from convscope_core.document.document import Lesson
from convscope_core.document.project import Project
from convscope_core.io.atomic import check_writable
from convscope_core.util.errors import InputError

CLIPBOARD_SCALE = 2


class Exporter(QObject):
    """The window's export commands: copying to the clipboard, and writing files in a child process."""

    def __init__(self, window: QWidget, session: Session, pages: PageNavigator, lesson: Callable[[], Lesson]) -> None:
        """`lesson` gives the one to hand out."""
        super().__init__(window)
        self._window = window
        self._session = session
        self._pages = pages
        self._lesson = lesson
        self.dialog: ExportDialog | None = None

    def button(self) -> QPushButton:
        return button("Export", "Save the figure, a movie, code or a handout (Ctrl+Shift+E)", self.ask)

    def commands(self) -> list[Command]:
        copy = "File:export/Copy the worked example"
        return [
            Command("File:export", "Export…", self.ask, ("Ctrl+Shift+E",)),
            Command("File:export", "Copy the figure", self._copy_figure, ("Ctrl+Shift+C",)),
            Command(copy, "As LaTeX", self._copy_latex, enabled=self._has_example),
            Command(copy, "As NumPy", partial(self._copy_snippet, "numpy"), enabled=self._has_example),
            Command(copy, "As PyTorch", partial(self._copy_snippet, "torch"), enabled=self._has_example),
        ]

    def _has_example(self) -> bool:
        return isinstance(self._pages.current.player, Stepper)

    # The clipboard

    def _copy_figure(self) -> None:
        QApplication.clipboard().setImage(page_image(self._pages.current, CLIPBOARD_SCALE))
        self._session.tell("Copied the figure.")

    def _copy_latex(self) -> None:
        from convscope.export.writing import latex_of

        QApplication.clipboard().setText(latex_of(self._pages.current))
        self._session.tell("Copied the worked example as LaTeX.")

    def _copy_snippet(self, library: Library) -> None:
        from convscope.export.writing import program_of

        QApplication.clipboard().setText(program_of(self._pages.current, library).text)
        self._session.tell("Copied the program.")

    # Files

    def ask(self) -> None:
        self.dialog = self.dialog or ExportDialog(self._window, self._export)
        self.dialog.show()
        self.dialog.raise_()
        self.dialog.activateWindow()

    def _project_for(self, product: Product) -> Project:
        project = self._pages.project_on_screen()
        if product.whole_lesson:
            lesson = self._lesson()
            if not lesson.steps:
                raise InputError("There is no lesson to export. Open one from the Lessons menu, or make your own.")
            return Project(replace(project.document, lesson=lesson))
        if FORMATS[product.suffix].kind == "text" and not self._has_example():
            raise InputError("This tab has no worked example. Convolve and Backprop do.")
        return replace(project, document=replace(project.document, lesson=Lesson()))

    def _export(self, product: Product, options: Options) -> bool:
        """Ask where to write a product, and queue it. Say whether the export has begun."""
        project = self._project_for(product)
        stem = "lesson" if product.whole_lesson else self._pages.key
        kinds = {product.suffix: FORMATS[product.suffix].title}
        writes = self._session.writes
        if not (path := ask_where_to_save(self.dialog or self._window, "Export", stem, kinds, writes.paths)):
            return False
        check_writable(path)
        arguments = ["--size={}x{}".format(*options.size), f"--theme={options.theme}", f"--snippet={options.library}"]
        if options.seconds:
            arguments.append(f"--seconds={options.seconds}")
        writes.add([path], partial(export_in_child, project, path, arguments))
        return True
