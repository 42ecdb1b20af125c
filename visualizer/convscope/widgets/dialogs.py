"""The only dialogs that interrupt: picking a file, and guarding unsaved work."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from convscope.state.preferences import remember, remembered


def _chosen(name: str) -> Path | None:
    if name:
        remember("folder", str(Path(name).parent))
    return Path(name) if name else None


def ask_what_to_open(parent: QWidget, title: str, suffixes: Iterable[str]) -> Path | None:
    kinds = f"Files that Convscope reads ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"
    options = QFileDialog.Option.HideNameFilterDetails
    return _chosen(QFileDialog.getOpenFileName(parent, title, remembered("folder"), kinds, options=options)[0])


def ask_for_folder(parent: QWidget, title: str) -> Path | None:
    return _chosen(QFileDialog.getExistingDirectory(parent, title, remembered("folder")))


def ask_where_to_save(parent: QWidget, title: str, stem: str, kinds: Mapping[str, str]) -> Path | None:
    """The dialog adds a missing suffix itself, so that it asks before replacing the file that is really written."""
    filters = {f"{description} (*{suffix})": suffix for suffix, description in kinds.items()}
    dialog = QFileDialog(parent, title, remembered("folder"), ";;".join(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(kinds)))
    dialog.selectFile(stem)
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(filters[chosen]))
    accepted = dialog.exec()
    dialog.deleteLater()
    return _chosen(dialog.selectedFiles()[0] if accepted else "")


def ask_to_save(parent: QWidget, name: str) -> bool | None:
    """Return whether to save, or None to call the whole thing off."""
    answers = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.NoIcon, "Unsaved work", f"Save the changes to {name}?", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setStandardButtons(answers.Save | answers.Discard | answers.Cancel)
    answer = box.exec()
    box.deleteLater()
    return {answers.Save: True, answers.Discard: False}.get(answers(answer))
