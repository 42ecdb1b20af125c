"""The theme, applied to widgets. Qt's own dark mode does nothing on some platforms, so the palette is ours."""

import re

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from convscope.figures.theme import LIGHT, Theme, font
from convscope.widgets.zoom import zoomed

_STYLE_SHEET = """
MainWindow, QDialog {{ background: {page}; }}
#header, #tabs, #sidebar, #sidebarContent, #transport {{ background: {card}; }}
#header, #tabs {{ border-bottom: 1px solid {line}; }}
#sidebar {{ border: none; border-right: 1px solid {line}; }}
#transport {{ border-top: 1px solid {line}; }}
#banner {{ background: {accent_wash}; border-bottom: 1px solid {line}; }}
#question {{ background: {accent_wash}; border-top: 1px solid {line}; }}
#large {{ font-size: 19px; font-weight: 600; }}
#question QLineEdit {{ font-size: 16px; }}
#card {{ background: {card}; border: 1px solid {line}; border-radius: 12px; }}
#brand {{ font-size: 17px; font-weight: 600; }}
#heading {{ color: {muted}; font-size: 11px; font-weight: 600; padding-top: 10px; qproperty-indent: 0; }}
#title {{ font-size: 14px; font-weight: 600; }}
#muted {{ color: {muted}; }}
#hint {{ color: {muted}; font-size: 12px; }}
#problem {{ color: {danger}; font-size: 12px; }}

QPushButton, Choice, #spinner, QLineEdit, QPlainTextEdit, QListWidget {{
    background: {card}; border: 1px solid {line}; border-radius: 7px; color: {ink};
}}
QPushButton {{ padding: 6px 14px; outline: none; }}
QPushButton:hover, Choice:hover {{ border-color: {faint}; }}
QPushButton:pressed, QPushButton:checked {{ background: {accent_wash}; }}
QPushButton:disabled {{ color: {faint}; }}
QPushButton::menu-indicator {{ width: 0; }}
QPushButton#primary {{ background: {accent}; border-color: {accent}; color: {on_accent}; font-weight: 600; }}
QPushButton:focus, Choice:focus, QLineEdit:focus, QListWidget:focus, QPlainTextEdit:focus {{
    border-color: {accent};
}}
QPushButton#primary:focus {{ border-color: {ink}; }}
QLineEdit {{ padding: 4px 6px; }}
QListWidget {{ outline: none; padding: 3px; }}
QListWidget::item {{ padding: 4px 5px; border-radius: 5px; }}
QListWidget::item:selected {{ background: {accent_wash}; color: {ink}; }}

Choice {{ padding: 0 24px 0 10px; min-height: 28px; combobox-popup: 0; outline: none; }}
Choice::drop-down {{ border: none; }}
Choice QAbstractItemView {{ background: {card}; border: 1px solid {line}; outline: none; padding: 4px; }}
Choice QAbstractItemView::item {{ padding: 4px 6px; border-radius: 5px; color: {ink}; }}
Choice QAbstractItemView::item:disabled {{ color: {muted}; }}
Choice QAbstractItemView::item:selected {{ background: {accent_wash}; }}

#well {{ background: {well}; border-radius: 8px; }}
#well QPushButton {{
    background: transparent; border: 1px solid transparent; border-radius: 6px; color: {muted};
    padding: 0 2px; min-height: 23px; font-size: 12px;
}}
#well QPushButton:hover {{ color: {ink}; }}
#well QPushButton:checked, #well QPushButton:pressed {{
    background: {card}; border-color: {line}; color: {ink}; font-weight: 600;
}}
#well QPushButton:focus {{ border-color: {accent}; }}
#well QPushButton:disabled {{ color: {faint}; }}
#tabs #well QPushButton {{ font-size: 13px; min-height: 26px; min-width: 78px; }}

#spinner QLineEdit {{ border: 1px solid transparent; border-radius: 5px; padding: 2px 0; }}
#spinner QLineEdit:focus {{ border-color: {accent}; }}
#spinner QPushButton {{ border: none; background: transparent; color: {muted}; padding: 0; font-size: 15px; }}
#spinner QPushButton:hover {{ color: {accent}; }}
#fold {{
    border: 1px solid transparent; background: transparent; color: {muted};
    font-size: 12px; text-align: left; padding: 3px 0 3px 15px;
}}
#fold:hover {{ color: {ink}; }}
#fold:focus {{ border-color: {accent}; }}
#cellEditor {{ border: 2px solid {accent}; border-radius: 5px; padding: 0; }}

QSlider {{ min-height: 22px; }}
QSlider::groove {{ height: 4px; border-radius: 2px; background: {line}; }}
QSlider::sub-page {{ border-radius: 2px; background: {accent}; }}
QSlider::handle {{ width: 12px; margin: -6px 0; border-radius: 8px; background: {card}; border: 2px solid {accent}; }}
QSlider::handle:focus {{ background: {accent}; }}
QSlider#quiet::sub-page {{ background: {faint}; }}
QSlider#quiet::handle {{ border-color: {muted}; }}
QScrollBar:vertical {{ width: 8px; background: transparent; margin: 2px; }}
QScrollBar::handle:vertical {{ background: {faint}; border-radius: 2px; min-height: 30px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}

QMenuBar {{ background: transparent; color: {muted}; }}
QMenuBar::item {{ padding: 6px 9px; border-radius: 6px; background: transparent; }}
QMenuBar::item:selected {{ background: {well}; color: {ink}; }}
QMenu {{ background: {card}; border: 1px solid {line}; padding: 5px; }}
QMenu::item {{ padding: 5px 22px 5px 12px; border-radius: 5px; }}
QMenu::item:selected {{ background: {accent_wash}; color: {ink}; }}
QMenu::item:disabled {{ color: {faint}; }}
QMenu::separator {{ height: 1px; background: {line}; margin: 4px 6px; }}
QToolTip {{ background: {ink}; color: {card}; border: none; padding: 5px 7px; }}
#toast {{ background: {card}; border: 1px solid {faint}; border-left: 4px solid {accent}; border-radius: 8px; }}
#toast[error="true"] {{ border-left-color: {danger}; }}
#toast QLabel {{ font-size: 14px; }}
"""
_GROWING = re.compile(r"(font-size|min-height|min-width): (\d+)px")

_current = LIGHT


def current_theme() -> Theme:
    return _current


def apply_theme(theme: Theme) -> None:
    """Restyle every widget in this theme, at the current zoom."""
    global _current
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    _current = theme
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.card), QColor(theme.page))
    for roles, name in (
        ((role.WindowText, role.Text, role.ButtonText), theme.ink),
        ((role.Base, role.Button), theme.card),
        ((role.AlternateBase,), theme.well),
        ((role.Highlight, role.Link, role.Accent), theme.accent),
        ((role.HighlightedText,), theme.on_accent),
        ((role.PlaceholderText,), theme.muted),
    ):
        for each in roles:
            palette.setColor(each, QColor(name))
    # Replacing a sheet restyles each widget once for every ancestor that it has. Starting from none does not.
    app.setStyleSheet("")
    app.setFont(font(zoomed(13)))
    app.setPalette(palette)
    style_sheet = _STYLE_SHEET.format(**vars(theme))
    app.setStyleSheet(_GROWING.sub(lambda size: f"{size[1]}: {zoomed(int(size[2]))}px", style_sheet))
