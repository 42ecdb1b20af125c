"""On real threads: a long read that a person asked for shows its progress, and gives way to nothing unrelated."""

import threading

import pytest

from convscope.pages import convolve
from convscope.state.jobs import Worker
from convscope_core.util.cancellation import checkpoint


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_sending_a_result_on_outlasts_a_copy_and_can_be_cancelled(user, qtbot, monkeypatch, is_cancelled):
    released, ended, layer_output = threading.Event(), threading.Event(), convolve.layer_output

    def slow_output(*arguments):
        try:
            while not released.wait(0.002):
                checkpoint()
            return layer_output(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(Worker, "synchronous", False)
    monkeypatch.setattr(convolve, "layer_output", slow_output)
    before = user.document
    user.press("Ctrl+Return", "Ctrl+C")
    qtbot.waitUntil(lambda: "next input" in user.progress and "Copied" in user.message, timeout=60_000)
    if is_cancelled:
        user.click("Cancel")
    else:
        released.set()
    qtbot.waitUntil(lambda: ended.is_set() and not user.progress, timeout=60_000)
    assert (user.document is before) == is_cancelled


def test_a_search_stops_when_its_stage_leaves_the_screen(user, qtbot, monkeypatch):
    begun, ended = threading.Event(), threading.Event()

    def endless_search(*_):
        begun.set()
        try:
            while not ended.wait(0.002):
                checkpoint()
        finally:
            ended.set()

    monkeypatch.setattr(Worker, "synchronous", False)
    monkeypatch.setattr("convscope.state.breakpoints.extreme", endless_search)
    user.press("M")
    qtbot.waitUntil(begun.is_set, timeout=60_000)
    user.press("Ctrl+R")
    qtbot.waitUntil(ended.is_set, timeout=60_000)
