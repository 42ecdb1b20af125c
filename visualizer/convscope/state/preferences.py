"""What is remembered between launches."""

from pathlib import Path

from PySide6.QtCore import QSettings

MOST_RECENT = 8


def _settings() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "convscope", "convscope")


def remembered(key: str, default: str = "") -> str:
    value = _settings().value(key, default)
    return value if isinstance(value, str) else default


def remember(key: str, value: str) -> None:
    _settings().setValue(key, value)


def recent_files() -> list[Path]:
    return [Path(line) for line in remembered("recent").split("\n") if line]


def note_recent(path: Path) -> None:
    paths = dict.fromkeys([path.absolute(), *recent_files()])
    remember("recent", "\n".join(map(str, list(paths)[:MOST_RECENT])))
