"""The frame clock, against a time that the test sets."""

from types import SimpleNamespace

import pytest
from PySide6.QtCore import QObject

from convscope.state.clock import FrameClock


@pytest.mark.parametrize(("passed", "counted"), [(0.03, 0.03), (5, 0.1)])
def test_a_tick_counts_the_time_since_the_start_but_not_a_stall(qtbot, monkeypatch, passed, counted):
    now, owner = [100.0], QObject()
    monkeypatch.setattr("convscope.state.clock.time", SimpleNamespace(monotonic=lambda: now[0]))
    clock = FrameClock(owner)
    clock.start()
    now[0] += passed
    clock.start()
    with qtbot.waitSignal(clock.ticked) as tick:
        pass
    clock.stop()
    assert tick.args == [pytest.approx(counted)]
