"""Saving and opening documents, on real threads."""

import random
import shutil
import threading
from unittest.mock import Mock

import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtWidgets import QPushButton

from convscope import InputError
from convscope.state.tasks import Task
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.util.cancellation import report_progress
from convscope_core.util.structs import same
from networks import project_of, rewrite, small_setup, spoil


@pytest.fixture
def dialogs(monkeypatch, tmp_path):
    """Stand-ins for the modal dialogs. By default the question about unsaved work is cancelled."""
    made = Mock(where=Mock(return_value=tmp_path / "talk.convscope"), whether=Mock(return_value=None))
    monkeypatch.setattr("convscope.pages.file_actions.ask_where_to_save", made.where)
    monkeypatch.setattr("convscope.pages.file_actions.ask_to_save", made.whether)
    return made


@pytest.fixture
def user(threaded):
    return threaded


@pytest.fixture
def lecturer(threaded, dialogs):
    """One with a step of training that is not saved."""
    threaded.start_from(project_of(small_setup()))
    threaded.press("Right")
    return threaded


def test_a_run_is_saved_reopened_from_the_recent_files_and_resumed(lecturer):
    assert lecturer.window.isWindowModified()
    lecturer.press("G", "Ctrl+S")
    assert (lecturer.message, lecturer.window.isWindowModified()) == ("Saved talk.convscope.", False)
    lecturer.press("Right")
    expected = lecturer.timeline.head
    lecturer.start_from(project_of(small_setup(())))
    lecturer.command("talk.convscope")
    assert (lecturer.training.view.show, lecturer.window.isWindowModified()) == ("gradients", False)
    lecturer.press("Right")
    assert same(lecturer.timeline.head, expected)


def test_saving_from_the_stepper_saves_the_users_own_document(lecturer, tmp_path):
    own = lecturer.document
    lecturer.click_at(lecturer.map_cell(0, 0, 1, 1))
    assert lecturer.window.pages.key == "layer"
    lecturer.press("Ctrl+S")
    saved = open_project(tmp_path / "talk.convscope")
    assert same(saved.document, own)
    assert saved.run.timeline.head.step == 1


def test_unsaved_work_keeps_the_window_open_until_it_is_really_saved(lecturer, dialogs, tmp_path):
    assert not lecturer.window.close()
    dialogs.whether.return_value, dialogs.where.return_value = True, tmp_path / "absent" / "talk.convscope"
    lecturer.press("Ctrl+Q")
    assert lecturer.window.isVisible()
    assert "Cannot write" in lecturer.message
    dialogs.where.return_value = tmp_path / "talk.convscope"
    lecturer.press("Ctrl+Q")
    assert lecturer.window.isHidden()
    assert open_project(tmp_path / "talk.convscope").run.timeline.head.step == 1


def test_a_damaged_file_leaves_the_work_as_it_was(lecturer, dialogs, tmp_path):
    (tmp_path / "bad.convscope").write_bytes(b"PK not really")
    lecturer.drop(tmp_path / "bad.convscope")
    assert "bad.convscope is damaged" in lecturer.message
    assert (lecturer.timeline.head.step, dialogs.whether.called) == (1, False)


def test_a_run_that_is_still_being_built_outlasts_an_edit(lecturer, qtbot):
    project = project_of(small_setup(), 3)
    lecturer.window.pages.open(project)
    lecturer.training.reset()
    lecturer.window.pages.undo()
    qtbot.waitUntil(lambda: lecturer.inspection is not None, timeout=60_000)
    assert lecturer.timeline.head is project.run.timeline.head


def test_work_that_a_crash_left_behind_is_offered_back(lecturer, dialogs, tmp_path):
    file_actions, head = lecturer.window.file_actions, lecturer.timeline.head
    file_actions.recovery.write()
    lecturer.wait()
    (copy,) = (tmp_path / "state").rglob("*.convscope")
    assert file_actions.recovery.orphans() == []
    orphan = shutil.copy(copy, copy.with_stem("crashed"))
    dialogs.whether.return_value = False
    lecturer.press("Ctrl+N")
    assert not copy.exists()
    file_actions.offer_recovery()
    lecturer.click("Restore it")
    assert same(lecturer.timeline.head, head)
    assert (lecturer.window.isWindowModified(), orphan.exists()) == (True, True)
    lecturer.press("Ctrl+S")
    assert not orphan.exists()


def test_a_doubtful_file_asks_for_its_array_and_then_its_layout(user, tmp_path):
    values = np.arange(45.0).reshape(3, 5, 3)
    np.savez(tmp_path / "two.npz", first=values, second=np.ones((4, 4)))
    user.drop(tmp_path / "two.npz")
    for answer in ("“first”", "Channels last"):
        names = [each.accessibleName() for each in user.window.toast.findChildren(QPushButton) if each.isVisible()]
        user.click(next(name for name in names if name.startswith(answer)))
    assert np.array_equal(user.document.source.values, values.transpose(2, 0, 1))


def test_long_work_shows_progress_and_can_be_cancelled(user, qtbot):
    ended, then = threading.Event(), Mock()

    def work():
        try:
            while not ended.wait(0.005):
                report_progress(1, 4)
        finally:
            ended.set()

    Task(user.window, user.window.session).start("Reading", work, then)
    qtbot.waitUntil(lambda: "Reading… 25%" in user.progress, timeout=60_000)
    user.click("Cancel")
    qtbot.waitUntil(ended.is_set, timeout=60_000)
    assert (user.progress, then.called) == ("", False)


def test_whatever_opens_can_be_painted(lecturer, tmp_path):
    project = project_of(small_setup().with_fixed(0, 1, np.ones((1, 3, 3))), 1, selected=(4, 1), off=((0, 2),))
    save_project(tmp_path / "run.convscope", project)
    save_project(tmp_path / "bare.convscope", replace(project, runs=()))
    painted = 0
    for seed in range(80):
        source = tmp_path / ("run.convscope", "bare.convscope")[seed % 2]
        rewrite(source, tmp_path / "bad.convscope", lambda root, seed=seed: spoil(root, random.Random(seed)))
        try:
            opened = open_project(tmp_path / "bad.convscope")
        except InputError:
            continue
        lecturer.start_from(opened)
        for key in ("Ctrl+1", "Ctrl+2", "Ctrl+3"):
            lecturer.press(key)
            lecturer.window.grab()
        painted += 1
    assert painted > 10


def test_the_next_file_withdraws_the_question_about_the_last(user, tmp_path):
    np.savez(tmp_path / "two.npz", first=np.ones((5, 5)), second=np.ones((4, 4)))
    user.drop(tmp_path / "two.npz")
    assert "2 arrays" in user.message
    user.paste("1 2 3; 4 5 6; 7 8 9")
    assert not user.message
