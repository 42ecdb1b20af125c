"""While a result is on its way, the old one is dimmed or gone. Jobs run on real threads here, and wait at a gate."""

import threading

import numpy as np
import pytest
from PIL import ImageQt
from PySide6.QtCore import QObject

from convscope.pages import navigator
from convscope.state import feed as feeds
from convscope.state.feed import Feed
from convscope.state.jobs import Worker
from convscope.widgets.veil import Veil
from convscope_core.training.pretraining import pretrained
from convscope_core.util.errors import InputError
from lecturer import Lecturer
from networks import project_of, small_setup

WAIT = 60_000


@pytest.fixture
def hold(monkeypatch):
    """Return a function that puts jobs on real threads, and returns the event that they wait for."""
    gate, submit = threading.Event(), Worker.submit

    def gated(worker, work, *arguments, **options):
        return submit(worker, lambda: gate.wait(WAIT / 1000) and work(), *arguments, **options)

    def begin():
        monkeypatch.setattr(Worker, "synchronous", False)
        monkeypatch.setattr(Worker, "submit", gated)
        return gate

    yield begin
    gate.set()


def contrast(widget):
    """Return how far the left third of a widget, which no sign covers, runs from dark to light."""
    levels = np.asarray(ImageQt.fromqpixmap(widget.grab()).convert("L"))
    return np.ptp(levels[:, : levels.shape[1] // 3])


def veils(user):
    return [each for each in user.window.findChildren(Veil) if each.isVisible()]


@pytest.mark.parametrize("page", ["convolve", "backprop", "nudge", "learn", "check", "matrix"])
def test_the_heart_is_dimmed_under_a_photos_name(user, qtbot, hold, page):
    user.window.pages.switch_to(page)
    if page == "check":
        user.paste("19 0 -19; 38 0 -38; 0 0 0")
    assert contrast(user.page.body) > 200
    gate = hold()
    user.choose("Input", "Brick wall")
    qtbot.waitUntil(lambda: any(veil.shows_sign for veil in veils(user)), timeout=WAIT)
    assert contrast(user.page.body) < 60
    assert sum(veil.shows_sign for veil in veils(user)) == 1
    gate.set()
    qtbot.waitUntil(lambda: not veils(user), timeout=WAIT)
    assert contrast(user.page.body) > 200


def test_a_photo_that_overtakes_the_first_figure_opens_with_its_whole_result(user, qtbot, hold):
    gate = hold()
    user.click("Backprop")
    user.choose("Input", "Brick wall")
    assert user.reads("Starting the engine")
    gate.set()
    qtbot.waitUntil(lambda: not user.stepper.busy, timeout=WAIT)
    assert user.stepper.view.whole


def test_an_old_verdict_is_dimmed_too(user, qtbot, hold):
    user.click("Backprop", "Check")
    user.paste("19 0 -19; 38 0 -38; 0 0 0")
    banner = user.page.headline.parentWidget()
    assert contrast(banner) > 200
    hold()
    user.click("Same")
    qtbot.waitUntil(lambda: contrast(banner) < 60, timeout=WAIT)


@pytest.mark.parametrize(("keys", "dimmed"), [(["Down"], 1), (["G"], 1), (["Left"], 3), (["]", "O"], 4)])
def test_the_network_dims_just_the_parts_that_are_out_of_date(window, qtbot, hold, keys, dimmed):
    lecturer = Lecturer(window)
    lecturer.start_from(project_of(small_setup()))
    lecturer.press("Right", "Right", *keys[:-1])
    gate = hold()
    lecturer.press(keys[-1])
    qtbot.waitUntil(lambda: any(veil.shows_sign for veil in veils(lecturer)), timeout=WAIT)
    assert contrast(lecturer.figure) < 60
    assert len(veils(lecturer)) == dimmed
    gate.set()
    qtbot.waitUntil(lambda: not veils(lecturer), timeout=WAIT)


def test_a_network_in_training_is_not_dimmed_however_slow_it_is_to_look_into(window, qtbot, hold, monkeypatch):
    lecturer = Lecturer(window)
    lecturer.start_from(project_of(small_setup()))
    lecturer.press("Space")
    qtbot.waitUntil(lambda: lecturer.timeline.head.step > 0, timeout=WAIT)
    monkeypatch.setattr(feeds, "PATIENCE_MILLISECONDS", 0)
    hold()
    looker = lecturer.page.analysis.looker
    qtbot.waitUntil(lambda: looker.busy, timeout=WAIT)
    step = lecturer.timeline.head.step
    qtbot.waitUntil(lambda: lecturer.timeline.head.step > step + 2, timeout=WAIT)
    assert not looker.overdue


def test_no_untrained_network_stands_under_a_trained_ones_caption(user, qtbot, monkeypatch):
    gate, steps_shown = threading.Event(), set()
    monkeypatch.setattr(navigator, "pretrained", lambda setup, _: gate.wait(WAIT / 1000) and pretrained(setup, 3))
    user.window.lecture.open("volumes")
    user.press("PgDown", "PgDown")
    training = user.window.pages.training
    monkeypatch.setattr(Worker, "synchronous", False)
    user.press("PgDown")
    training.changed.connect(lambda: training.run and steps_shown.add(training.run.timeline.shown.step))
    assert user.window.lecture.caption.caption.text.startswith("A trained network")
    user.press("Right", "Space", "Ctrl+R", "Ctrl+Z")
    qtbot.waitUntil(lambda: not any(worker.busy for worker in training.findChildren(Worker)), timeout=WAIT)
    assert user.reads("Training the network")
    gate.set()
    qtbot.waitUntil(lambda: user.page.ready, timeout=WAIT)
    assert steps_shown == {3}


def test_quick_edits_never_flicker(user, qtbot, hold, monkeypatch):
    monkeypatch.setattr(feeds, "PATIENCE_MILLISECONDS", WAIT)
    user.click("Backprop")
    feed, seen = user.stepper.feed, []
    feed.changed.connect(lambda: seen.extend(veils(user)))
    hold().set()
    user.click("Same", "Full", "Valid", "Same")
    qtbot.waitUntil(lambda: user.stepper.is_current, timeout=WAIT)
    assert seen == []


@pytest.fixture
def feed(qtbot):
    """A feed with a result on screen."""
    owner, shown = QObject(), []
    made = Feed(owner)
    made.request(lambda: "first", shown.append, key="first")
    qtbot.waitUntil(lambda: bool(shown), timeout=WAIT)
    yield made
    made.wait()


def test_an_overtaken_result_does_not_lift_the_veil(feed, qtbot, monkeypatch):
    monkeypatch.setattr("convscope.state.jobs.GRACE_SECONDS", WAIT)
    begun, second, third, shown = threading.Event(), threading.Event(), threading.Event(), []
    feed.request(lambda: begun.set() or second.wait(WAIT / 1000), shown.append)
    qtbot.waitUntil(lambda: begun.is_set() and feed.overdue, timeout=WAIT)
    feed.request(lambda: third.wait(WAIT / 1000), shown.append)
    second.set()
    qtbot.waitUntil(lambda: len(shown) == 1, timeout=WAIT)
    still_overdue = feed.overdue
    third.set()
    qtbot.waitUntil(lambda: len(shown) == 2, timeout=WAIT)
    assert (still_overdue, feed.overdue) == (True, False)


def test_a_job_that_fails_leaves_the_old_result_dimmed(feed, qtbot):
    def refuse():
        raise InputError("No.")

    feed.request(refuse, print)
    qtbot.waitUntil(lambda: feed.overdue and not feed.busy, timeout=WAIT)
