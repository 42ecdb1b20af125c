"""What holds for every page: it fits a small screen, and works from the keyboard."""

import gc

import pytest
from PySide6.QtCore import QEvent, QPoint, QRect
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit, QSlider, QWidget

from scenes import PAGES

pages = pytest.mark.parametrize("page", PAGES)


def controls_in(widget):
    QApplication.processEvents()
    kinds = (QAbstractButton, QComboBox, QLineEdit, QSlider)
    return [each for each in widget.findChildren(QWidget) if isinstance(each, kinds)]


@pages
def test_every_control_has_a_name_and_a_tooltip(user, page):
    user.window.pages.switch_to(page)
    controls = controls_in(user.page)
    assert controls
    assert [each for each in controls if not (each.accessibleName() and each.toolTip())] == []


@pages
def test_tab_goes_down_the_sidebar(user, page):
    user.window.pages.switch_to(page)
    form = user.page.form.widget()
    wanted = [each for each in controls_in(form) if each.isVisible() and each.isEnabled() and each.focusPolicy().value]
    wanted.sort(key=lambda each: each.mapTo(form, QPoint()).toTuple()[::-1])
    wanted[0].setFocus()
    reached = []
    for _ in wanted:
        reached.append(QApplication.focusWidget().accessibleName())
        user.press("Tab")
    assert reached == [each.accessibleName() for each in wanted]


@pages
def test_the_header_and_the_transport_fit_a_small_screen(user, page):
    window = user.window
    window.pages.switch_to(page)
    window.resize(960, 540)
    shown = [each for each in controls_in(user.page.transport) if each.isVisible()]
    shown += [user.control(name) for name in ("Convolve", "Sharing", "Export", "Present")]
    places = [QRect(each.mapTo(window, QPoint()), each.size()) for each in shown]
    assert window.size().toTuple() == (960, 540)
    assert all(window.rect().contains(place) for place in places)
    assert not any(place.intersects(other) for count, place in enumerate(places) for other in places[:count])


def test_the_controls_and_the_curves_titles_grow_with_the_window(user):
    user.click("Network")
    seen = []
    for size in ((1280, 720), (1920, 1080), (1280, 720)):
        user.window.resize(*size)
        play, rate = user.control("Play or pause"), user.control("Learning rate")
        seen.append((play.width(), rate.font().pixelSize(), user.page.loss.title.font().pixelSize()))
    assert seen == [(38, 13, 14), (46, 16, 21), (38, 13, 14)]


def test_switching_tabs_leaves_no_old_menus_behind(user):
    def actions_after_switching():
        user.press("Ctrl+2", "Ctrl+1")
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        return sum(type(each) is QAction for each in gc.get_objects())

    assert actions_after_switching() >= actions_after_switching()
