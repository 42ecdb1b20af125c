"""On real threads: whatever a person asks for is done or reported, and what is no longer wanted stops."""

import threading

import numpy as np
import pytest

from convscope.state.jobs import Worker
from convscope_core.io import writing
from convscope_core.util.cancellation import Cancelled, checkpoint
from driver import answering

PATIENCE = 60_000


class Gate:
    """Holds up whoever calls it, as long work would, until it is opened or they are cancelled."""

    def __init__(self):
        self.reached, self.opened, self.stopped = threading.Event(), threading.Event(), threading.Event()

    def __call__(self, *_):
        self.reached.set()
        try:
            while not self.opened.wait(0.002):
                checkpoint()
        except Cancelled:
            self.stopped.set()
            raise


@pytest.fixture
def gate(window, monkeypatch):
    """It stands in the middle of writing a CSV."""
    monkeypatch.setattr(Worker, "synchronous", False)
    monkeypatch.setattr(writing, "report_progress", made := Gate())
    yield made
    made.opened.set()


@pytest.fixture
def wait(qtbot):
    return lambda condition: qtbot.waitUntil(condition, timeout=PATIENCE)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def save(user, *answers):
    answering(user, lambda: user.press("Ctrl+E"), *answers)


def test_every_save_is_written_as_it_was_on_screen(user, gate, wait, out):
    expected = {}
    for name in ("a.csv", "b.csv", "c.csv"):
        expected[name] = user.result
        save(user, out / name)
        user.press("Ctrl+R")
        wait(lambda: not user.stepper.busy)
    user.press("Ctrl+C")
    wait(lambda: "Saving a.csv" in user.progress and "2 more waiting" in user.progress and "Copied" in user.message)
    gate.opened.set()
    wait(lambda: user.message == "Saved a.csv, b.csv and c.csv.")
    assert {path.name: np.loadtxt(path, delimiter=",").tolist() for path in out.iterdir()} == expected
    assert expected["a.csv"] != expected["b.csv"] != expected["c.csv"]
    assert not user.progress


def test_cancel_keeps_the_old_file_and_the_later_writes(user, gate, wait, out):
    (out / "a.csv").write_text("old")
    save(user, out / "a.csv", "Yes")
    save(user, out / "b.npy")
    wait(lambda: gate.reached.is_set() and "a.csv" in user.progress)
    user.click("Cancel")
    wait(lambda: user.message == "Cancelled saving a.csv. Saved b.npy.")
    assert {path.name for path in out.iterdir()} == {"a.csv", "b.npy"}
    assert (out / "a.csv").read_text() == "old"


def test_an_error_is_not_hidden_by_the_next_success(user, gate, wait, out):
    (out / "gone").mkdir()
    for name in ("a.csv", "gone/b.csv", "c.csv"):
        save(user, out / name)
    (out / "gone").rmdir()
    gate.opened.set()
    wait(lambda: "Saved a.csv and c.csv." in user.message)
    assert user.message.startswith("Did not save b.csv.")
    assert "does not exist" in user.message


def test_quitting_can_finish_the_writes_first(user, gate, wait, out):
    save(user, out / "a.csv")
    save(user, out / "b.csv")
    answering(user, user.window.close, "Cancel")
    wait(lambda: "a.csv" in user.progress)
    user.click("Cancel")
    wait(lambda: "Cancelled" in user.message)
    save(user, out / "a.csv")
    answering(user, user.window.close, "Finish, then quit")
    assert user.window.isVisible()
    gate.opened.set()
    wait(lambda: not user.window.isVisible())
    assert {path.name for path in out.iterdir()} == {"a.csv", "b.csv"}


def test_quitting_now_leaves_no_draft(user, gate, wait, out):
    save(user, out / "a.csv")
    wait(gate.reached.is_set)
    answering(user, user.window.close, "Quit now")
    assert not user.window.isVisible()
    assert not list(out.iterdir())


def test_quitting_now_does_not_wait_for_the_document(user, gate, wait, out, monkeypatch):
    monkeypatch.setattr("convscope.pages.file_actions.save_project", gate)
    answering(user, lambda: user.press("Ctrl+S"), out / "talk.convscope")
    wait(gate.reached.is_set)
    answering(user, user.window.close, "Quit now")
    assert (user.window.isVisible(), gate.stopped.is_set()) == (False, True)


def test_a_name_that_gains_a_suffix_or_waits_to_be_written_is_asked_about(user, gate, wait, out):
    (out / "week 3.1.png").write_text("old")
    save(user, out / "week 3.1", "Cancel", None)
    save(user, out / "a.csv")
    save(user, out / "a.csv", "Cancel", None)
    gate.opened.set()
    wait(lambda: user.message == "Saved a.csv.")
    assert (out / "week 3.1.png").read_text() == "old"
    save(user, out / "week 3.1", "Replace")
    wait(lambda: user.message == "Saved week 3.1.png.")


def test_the_weights_beside_a_script_are_asked_about(user, out):
    (out / "net.weights.npz").write_text("old")
    user.press("Ctrl+3")
    export = next(each.run for each in user.page.commands() if "for PyTorch" in each.title)
    answering(user, export, out / "net.py", "Cancel")
    assert [path.read_text() for path in out.iterdir()] == ["old"]
    answering(user, export, out / "net.py", "Replace")
    assert user.message == "Saved net.py and net.weights.npz."


def test_a_read_gives_way_only_to_another_for_the_same_place(user, gate, wait, out):
    taken, opener = [], user.window.opener
    opener.read(gate, taken.append, "input")
    wait(gate.reached.is_set)
    np.save(out / "kernel.npy", np.full((2, 2), 7.0))
    np.save(out / "input.npy", np.ones((6, 6)))
    answering(user, opener.ask_for_kernel, out / "kernel.npy")
    user.drop(out / "input.npy")
    wait(lambda: user.document.plane == (6, 6))
    assert user.document.bank.kernel.tolist() == [[[7, 7], [7, 7]]]
    assert (gate.stopped.is_set(), taken) == (True, [])


@pytest.mark.parametrize("delivers_overtaken", [False, True])
def test_an_overtaken_job_stops(window, gate, wait, delivers_overtaken):
    worker, results = Worker(window, delivers_overtaken=delivers_overtaken), []
    worker.submit(gate, results.append)
    wait(gate.reached.is_set)
    worker.submit(lambda: "second", results.append)
    wait(lambda: not worker.busy)
    assert (gate.stopped.is_set(), results) == (True, ["second"])


def test_quitting_stops_the_reads(user, gate, wait):
    user.page.worker.submit(gate, print)
    wait(gate.reached.is_set)
    user.window.close()
    wait(gate.stopped.is_set)
