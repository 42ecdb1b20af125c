"""The sheet that lists the shortcuts, made from the table of commands."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from convscope.commands import MENUS, Command
from convscope.widgets.controls import label

COLUMNS = 3


class ShortcutSheet(QDialog):
    def __init__(self, parent: QWidget, commands: list[Command]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keyboard shortcuts")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        lines: list[tuple[str, str]] = []
        for menu in MENUS:
            own = [(each.title, each.key_text) for each in commands if each.keys and each.menu.startswith(menu)]
            lines += [(menu.upper(), ""), *own] * bool(own)
        grid, rows = QGridLayout(self), math.ceil(len(lines) / COLUMNS)
        grid.setContentsMargins(28, 16, 8, 24)
        grid.setHorizontalSpacing(20)
        for index, (title, keys) in enumerate(lines):
            column, row = divmod(index, rows)
            grid.addWidget(label(title, "" if keys else "heading"), row, 2 * column)
            grid.addWidget(label(keys, "muted"), row, 2 * column + 1)
            grid.setColumnMinimumWidth(2 * column + 1, 110)
