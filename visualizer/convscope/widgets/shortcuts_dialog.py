"""The dialog that lists the shortcuts, made from the table of commands."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFormLayout, QHBoxLayout, QWidget

from convscope.widgets.commands import MENUS, Command
from convscope.widgets.controls import label

COLUMNS = 3


class ShortcutsDialog(QDialog):
    """Lists every command that has a key, menu by menu."""

    def __init__(self, parent: QWidget, commands: list[Command]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keyboard shortcuts")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        lines: list[tuple[str, str]] = []
        for menu, heading in MENUS.items():
            own = [(each.title, each.key_text) for each in commands if each.keys and each.menu.startswith(menu)]
            if own:
                lines += [(heading.replace("&", "").upper(), ""), *own]
        row = QHBoxLayout(self)
        length = math.ceil(len(lines) / COLUMNS)
        row.setContentsMargins(28, 12, 28, 20)
        row.setSpacing(40)
        for start in range(0, len(lines), length):
            column = QFormLayout(horizontalSpacing=18, verticalSpacing=5)
            for title, keys in lines[start : start + length]:
                column.addRow(label(title, "" if keys else "heading"), label(keys, "title"))
            row.addLayout(column)
