"""Colours and type. Amber is the current window and its result; the accent is whatever the user points at."""

import functools
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontDatabase, QFontMetricsF

from convscope_assets import FONTS

FAMILY = "Inter"


@dataclass(frozen=True)
class Theme:
    """The colours of the window and the figures, by what each is for."""

    name: str
    page: str
    card: str
    well: str
    line: str
    faint: str
    muted: str
    ink: str
    accent: str
    on_accent: str
    accent_wash: str
    amber: str
    amber_ink: str
    danger: str
    good: str
    planes: tuple[str, str, str]
    """The names and wires of the red, green and blue channels."""

    @property
    def is_dark(self) -> bool:
        return self.name == "dark"


LIGHT = Theme(
    "light", page="#f5f6f9", card="#ffffff", well="#eceef3", line="#dfe3ea", faint="#a9b1c1", muted="#596379",
    ink="#181d2c", accent="#4f46e5", on_accent="#ffffff", accent_wash="#edecfd", amber="#f59e0b", amber_ink="#a15c07",
    danger="#c0261c", good="#137a46", planes=("#d0312a", "#178044", "#2563d6"),
)  # fmt: skip
DARK = Theme(
    "dark", page="#10131a", card="#1a1e28", well="#262b38", line="#323949", faint="#606a80", muted="#a2abbe",
    ink="#eef1f7", accent="#9690ff", on_accent="#10131a", accent_wash="#292a4d", amber="#fbae24", amber_ink="#fbbf4d",
    danger="#ff8a80", good="#5fd39a", planes=("#ff7b70", "#4fcf88", "#7fb0ff"),
)  # fmt: skip
THEMES = {theme.name: theme for theme in (LIGHT, DARK)}


@functools.cache
def load_fonts() -> None:
    for file in FONTS.glob("*.otf"):
        QFontDatabase.addApplicationFont(str(file))


@functools.cache
def font(size: int, bold: bool = False) -> QFont:
    """Return the typeface at a size. It is unhinted, so that a figure lays out alike at every scale and in exports."""
    load_fonts()
    made = QFont(FAMILY)
    made.setPixelSize(size)
    made.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    made.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    made.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)
    return made


@functools.cache
def _metrics(size: int, bold: bool) -> QFontMetricsF:
    return QFontMetricsF(font(size, bold))


@functools.lru_cache(20_000)
def text_width(text: str, size: int, bold: bool = False) -> float:
    return _metrics(size, bold).horizontalAdvance(text)


def elided(text: str, size: int, width: float, bold: bool = False) -> str:
    if text_width(text, size, bold) <= width:
        return text
    return _metrics(size, bold).elidedText(text, Qt.TextElideMode.ElideRight, width)
