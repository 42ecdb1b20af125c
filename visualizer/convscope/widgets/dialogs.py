"""The only dialogs that interrupt: picking a file, and guarding work from being lost."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from convscope.state.preferences import remember, remembered

_CANCEL = "Cancel"
_REPLACE = "Replace"
_FORGET = "Forget"
_FINISH = "Finish, then quit"
_ABANDON = "Quit now"
_SAVE_AS = "Save as another file…"
_OVERWRITE = "Replace those changes"


def _chosen(name: str) -> Path | None:
    """Return the path that a dialog gave, if any, and remember its folder."""
    if not name:
        return None
    remember("folder", str(Path(name).parent))
    return Path(name)


def ask_what_to_open(parent: QWidget, title: str, suffixes: Iterable[str]) -> Path | None:
    kinds = f"Files that Convscope reads ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"
    options = QFileDialog.Option.HideNameFilterDetails
    return _chosen(QFileDialog.getOpenFileName(parent, title, remembered("folder"), kinds, options=options)[0])


def ask_for_folder(parent: QWidget, title: str) -> Path | None:
    return _chosen(QFileDialog.getExistingDirectory(parent, title, remembered("folder")))


def ask_where_to_save(
    parent: QWidget, title: str, stem: str, kinds: Mapping[str, str], being_written: Collection[Path] = ()
) -> Path | None:
    """Return a path that ends in a suffix of `kinds`, and replaces no file unless the person has agreed.

    A missing suffix is added here, since some systems' dialogs add it only after they have looked for the file.
    """
    filters = {f"{description} (*{suffix})": suffix for suffix, description in kinds.items()}
    dialog = QFileDialog(parent, title, remembered("folder"), ";;".join(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(stem)
    try:
        while dialog.exec() and (typed := _chosen(dialog.selectedFiles()[0])):
            suffix = filters.get(dialog.selectedNameFilter(), next(iter(kinds)))
            path = typed if typed.suffix.lower() in kinds else typed.with_name(typed.name + suffix)
            dialog_asked = path == typed and path.exists()
            if dialog_asked or may_replace(parent, path, being_written):
                return path
        return None
    finally:
        dialog.deleteLater()


def may_replace(parent: QWidget, path: Path, being_written: Collection[Path] = ()) -> bool:
    """Say whether a path may be written. Ask, if there is a file there or soon will be."""
    if not os.path.lexists(path) and path not in being_written:
        return True
    return _ask(parent, "Replace a file", f"{path.name} already exists. Replace it?", _CANCEL, _REPLACE) == _REPLACE


def ask_to_finish_saving(parent: QWidget, names: str) -> bool | None:
    """Return whether to finish the writes before quitting, or None to stay."""
    answer = _ask(parent, "Still saving", f"Convscope is still saving {names}.", _FINISH, _ABANDON, _CANCEL)
    return {_FINISH: True, _ABANDON: False}.get(answer)


def ask_to_overwrite(parent: QWidget, name: str) -> bool | None:
    """Return whether to write over a file that has changed, False to save elsewhere, or None not to save."""
    question = f"{name} has changed since this window read or saved it, perhaps in another window."
    answer = _ask(parent, "The file has changed", question, _SAVE_AS, _OVERWRITE, _CANCEL)
    return {_OVERWRITE: True, _SAVE_AS: False}.get(answer)


def ask_to_forget_runs(parent: QWidget, count: int) -> bool:
    runs = "the earlier run" if count == 1 else f"the {count} earlier runs"
    return _ask(parent, "Forget runs", f"Forget {runs}? This cannot be undone.", _CANCEL, _FORGET) == _FORGET


def _ask(parent: QWidget, title: str, question: str, *answers: str) -> str:
    """Return the answer that was chosen. Enter gives the first, and Esc cancels."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    roles = QMessageBox.ButtonRole
    buttons = [box.addButton(text, roles.RejectRole if text == _CANCEL else roles.AcceptRole) for text in answers]
    box.setDefaultButton(buttons[0])
    box.exec()
    box.deleteLater()
    return next(
        (answer for answer, button in zip(answers, buttons, strict=True) if button is box.clickedButton()), _CANCEL
    )


def ask_to_save(parent: QWidget, name: str, detail: str = "") -> bool | None:
    """Return whether to save, or None to call the whole thing off."""
    answers = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.NoIcon, "Unsaved work", f"Save the changes to {name}?", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setInformativeText(detail)
    box.setStandardButtons(answers.Save | answers.Discard | answers.Cancel)
    answer = box.exec()
    box.deleteLater()
    return {answers.Save: True, answers.Discard: False}.get(answers(answer))
