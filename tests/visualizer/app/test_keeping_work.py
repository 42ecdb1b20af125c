"""Runs and documents are saved, or asked about. Real threads, and the real dialogs."""

import math

import pytest

from convscope_core.document.edits import first_document, with_sliding
from convscope_core.document.project import Project
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.util.structs import same
from driver import answering
from networks import project_of, small_setup
from typed_weight import type_weight, weight


@pytest.fixture
def user(threaded):
    return threaded


@pytest.fixture
def file(tmp_path):
    return tmp_path / "talk.convscope"


# Runs


def test_every_run_on_the_plots_is_saved_and_can_be_gone_back_to(user, file, qtbot):
    user.start_from(project_of(small_setup(), 3))
    user.press("Left", "Left")
    user.training.play()
    qtbot.waitUntil(lambda: user.timeline.head.step > 1, timeout=60_000)
    user.press("Space")
    heads = [user.timeline.head, user.training.run.abandoned.head]
    user.choose("Network", "mini")
    assert user.answer("Ctrl+Q", "Cancel")
    user.press("Right")
    user.enter("Learning rate", "0.1")
    user.choose("Data", "MNIST digits")
    key = user.key
    user.answer("Ctrl+S", file)
    user.answer("Ctrl+N")
    user.open(file)
    assert (user.key, user.window.isWindowModified()) == (key, False)
    assert ["rate 0.003" in title for title in key] == [True, True]
    user.choose("Earlier runs", f"{key[1]} · step {heads[0].step}")
    assert same((user.timeline.head, user.training.run.abandoned.head), tuple(heads))
    assert user.key[0] == "before the rewind"


def test_runs_that_leave_the_plots_keep_their_curves_and_last_weights(user, file):
    user.start_from(project_of(small_setup(())))
    for _ in range(5):
        user.press("Right", "Right", "Ctrl+R")
    user.answer("Ctrl+S", file)
    runs = open_project(file).runs
    assert (len(user.key), [len(run.timeline.snapshots) for run in runs]) == (3, [1, 1, 3, 3, 3])
    assert [(run.timeline.head.step, len(run.timeline.loss)) for run in runs] == [(2, 2)] * 5


def test_a_reset_after_going_back_starts_afresh(user):
    user.start_from(project_of(small_setup(()), 1))
    user.press("Ctrl+R", "Right", "Right", "Ctrl+Z", "Ctrl+R")
    assert (user.timeline.head.step, len(user.key)) == (0, 2)


def test_earlier_runs_are_forgotten_only_after_a_question(user):
    user.start_from(project_of(small_setup(()), 1))
    user.press("Ctrl+R")
    for answer, key in (("Cancel", ["earlier run"]), ("Forget", [])):
        answering(user, lambda: user.choose("Earlier runs", "Forget the earlier runs…"), answer)
        assert (user.key, len(user.window.pages.project().runs)) == (key, len(key))


# Files


@pytest.mark.parametrize(("typed", "value"), [("inf", math.inf), ("-inf", -math.inf)])
def test_an_infinite_threshold_reopens(user, file, typed, value):
    user.click("Debug: breakpoints, jumps, pin")
    user.choose("Stop at", user.control("Stop at").itemText(1))
    user.enter("Threshold", typed)
    user.answer("Ctrl+S", file)
    user.answer("Ctrl+N")
    user.open(file)
    assert user.stepper.view.breakpoints.threshold == value


def test_save_takes_in_a_field_that_is_being_typed_in(user, file):
    user.control("Stride").setFocus()
    user.press("Ctrl+A")
    user.type("2")
    user.answer("Ctrl+S", file)
    assert open_project(file).document.sliding.stride == (2, 2)


def test_what_another_window_saved_is_not_replaced_unasked(user, file, tmp_path):
    user.answer("Ctrl+S", file)
    file.touch()
    type_weight(user, 5)
    user.answer("Ctrl+S")
    theirs = Project(with_sliding(first_document(), padding="full"))
    save_project(file, theirs)
    type_weight(user, 6)
    assert "talk.convscope has changed" in user.answer("Ctrl+S", "Cancel")[0]
    user.answer("Ctrl+Q", "Save", "Cancel")
    assert (same(open_project(file), theirs), user.window.isVisible()) == (True, True)
    user.answer("Ctrl+S", "Save as another file…", mine := tmp_path / "mine.convscope")
    save_project(mine, theirs)
    user.answer("Ctrl+S", "Replace those changes")
    assert (same(open_project(file), theirs), weight(open_project(mine))) == (True, 6)


def test_opening_the_file_that_is_being_saved_gives_what_was_saved(user, file):
    user.answer("Ctrl+S", file)
    type_weight(user, 5)
    user.open(file, "Save")
    assert (weight(user), user.window.isWindowModified()) == (5, False)
