"""Commands as data. One table feeds the menus, the shortcuts and the dialog that lists them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

MENUS = {"File": "&File", "Edit": "&Edit", "View": "&View", "Step": "&Step", "Lessons": "&Lessons", "Help": "&Help"}
"""The title of each menu, by the key that commands name it with."""
Guard = Callable[[Callable[[], object]], None]
"""A function that runs a command, and shows any InputError."""


@dataclass(frozen=True)
class Command:
    """Something that the user can do, with its place in the menus and its keys."""

    menu: str
    """A menu, then optionally a group within it ("Edit:kernel") or a submenu ("File/Recent")."""
    title: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    enabled: Callable[[], object] = lambda: True
    checked: Callable[[], object] | None = None

    @property
    def key_text(self) -> str:
        return QKeySequence(self.keys[0]).toString(QKeySequence.SequenceFormat.NativeText) if self.keys else ""


def _trigger(command: Command, guard: Guard, _checked: bool = False) -> None:
    if command.enabled():
        guard(command.run)


def fill_menu(menu: QMenu, commands: Iterable[Command], guard: Guard) -> list[QAction]:
    """Add commands in order, with a line between groups. `guard` runs them."""
    actions: list[tuple[QAction, Command]] = []
    submenus: dict[str, QMenu] = {}
    group = None
    for command in commands:
        path, _, submenu = command.menu.partition("/")
        if group not in (None, path):
            menu.addSeparator()
        group = path
        if submenu and submenu not in submenus:
            submenus[submenu] = menu.addMenu(submenu)
        action = submenus.get(submenu, menu).addAction(command.title.replace("&", "&&"))
        action.setShortcuts([QKeySequence(key) for key in command.keys])
        action.setCheckable(command.checked is not None)
        action.triggered.connect(partial(_trigger, command, guard))
        actions.append((action, command))

    def refresh(shown: bool) -> None:
        # Actions are disabled only while they show, so that a shortcut never depends on a stale state.
        for action, command in actions:
            action.setEnabled(bool(command.enabled()) or not shown)
            action.setChecked(bool(command.checked and command.checked()))

    menu.aboutToShow.connect(lambda: refresh(True))
    menu.aboutToHide.connect(lambda: refresh(False))
    return [action for action, _ in actions]


def pop_up(parent: QWidget, where: QPoint, commands: Iterable[Command], guard: Guard) -> None:
    """Show commands as a context menu."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    fill_menu(menu, commands, guard)
    menu.popup(where)


def fill_menu_bar(bar: QMenuBar, window: QWidget, commands: list[Command], guard: Guard) -> None:
    """Rebuild the menu bar. The window holds the actions too, so their shortcuts work while the bar is hidden."""
    for action in window.actions():
        window.removeAction(action)
    for action in bar.actions():
        bar.removeAction(action)
        action.parent().deleteLater()  # type: ignore[union-attr]
    for key, title in MENUS.items():
        own = [command for command in commands if command.menu.split(":")[0].split("/")[0] == key]
        groups = list(dict.fromkeys(command.menu.partition("/")[0] for command in own))
        own.sort(key=lambda command: groups.index(command.menu.partition("/")[0]))
        # Made here, since PySide never lets go of the wrappers of a menu that Qt made.
        menu = QMenu(title, bar)
        bar.addMenu(menu)
        window.addActions(fill_menu(menu, own, guard))
