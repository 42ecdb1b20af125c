"""What is changed in a lesson's step is saved, or asked about. Real threads, and the real dialogs."""

import shutil
import threading
from unittest.mock import Mock

import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtTest import QTest

from convscope_core.document.document import Lesson, Step
from convscope_core.document.edits import first_document, with_sliding
from convscope_core.document.lessons import shipped_lesson
from convscope_core.document.project import Project
from convscope_core.document.views import StepperView, Views
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.io.loaded import Loaded
from networks import project_of, small_setup
from typed_weight import type_weight, weight


@pytest.fixture
def user(threaded):
    return threaded


@pytest.fixture
def file(tmp_path):
    return tmp_path / "talk.convscope"


def step(title, padding="valid", **fields):
    return replace(Step(title, "", with_sliding(first_document(), padding=padding), Views()), **fields)


def play(user, file, *steps):
    save_project(file, Project(replace(first_document(), lesson=Lesson("Mine", steps))))
    user.open(file)


def steps_in(file):
    return open_project(file).document.lesson.steps


def place(user):
    return user.window.lecture.caption.caption.place


# One's own lesson


def test_save_writes_each_changed_step_and_nothing_else(user, file):
    play(user, file, step("One"), step("Two", "same"), step("Three", "full"))
    type_weight(user, 77)
    assert (place(user), user.window.isWindowModified()) == ("Mine · 1 of 3 · changed", True)
    user.press("PgDown", "PgDown")
    type_weight(user, 88)
    user.press("Right")
    user.answer("Ctrl+S")
    assert (user.message, place(user), user.window.isWindowModified()) == (
        "Saved talk.convscope.",
        "Mine · 3 of 3",
        False,
    )
    assert [(each.title, weight(each)) for each in steps_in(file)] == [("One", 77), ("Two", 1), ("Three", 88)]
    assert steps_in(file)[2].views.convolve.position[:2] == (0, 1)
    assert weight(open_project(file)) == 1
    user.press("PgUp", "PgUp", "Backspace")
    assert weight(user) == 77
    user.answer("Ctrl+Q")
    assert user.window.isHidden()


@pytest.mark.parametrize("keys", [(), ("PgDown",), ("Esc",)], ids=["on screen", "passed", "left"])
def test_quit_asks_about_a_changed_step(user, file, keys):
    play(user, file, step("One"), step("Two"))
    type_weight(user, 77)
    user.press(*keys)
    assert user.answer("Ctrl+Q", "Cancel") == ["Save the changes to talk.convscope?"]
    user.answer("Ctrl+Q", "Save")
    assert (user.window.isHidden(), weight(steps_in(file)[0])) == (True, 77)


def test_a_step_stays_changed_until_it_is_reset_which_can_be_undone(user, file):
    play(user, file, step("One"), step("Two"))
    type_weight(user, 77)
    user.press("PgDown", "PgUp")
    assert weight(user) == 77
    user.press("Backspace")
    assert (weight(user), place(user), user.window.isWindowModified()) == (1, "Mine · 1 of 2", False)
    user.press("Ctrl+Z")
    assert weight(user) == 77


def test_a_changed_scene_that_is_added_leaves_its_step_as_written(user, file):
    play(user, file, step("One"), step("Last"))
    type_weight(user, 77)
    user.press("Ctrl+K")
    QTest.keyClicks(user.control("Step title"), "Variant")
    assert (user.window.lecture.caption.caption.title, place(user)) == ("Variant", "Mine · 2 of 3")
    user.click("Later")
    user.window.lecture.editor.hide()
    user.answer("Ctrl+S")
    assert [(each.title, weight(each)) for each in steps_in(file)] == [("One", 1), ("Last", 1), ("Variant", 77)]


def add_scene(user):
    user.press("Ctrl+K")
    user.window.lecture.editor.hide()
    user.window.activateWindow()
    user.wait()


def test_a_step_made_from_an_unchanged_one_is_saved_apart_from_it(user, file):
    play(user, file, step("One"), step("Last", "same"))
    user.press("Right")
    add_scene(user)
    user.answer("Ctrl+S")
    assert place(user) == "Mine · 2 of 3"
    type_weight(user, 77)
    user.answer("Ctrl+S")
    assert [weight(each) for each in steps_in(file)] == [1, 77, 1]
    assert [each.views.convolve.position is None for each in steps_in(file)] == [True, False, True]


def test_undoing_a_new_step_gives_its_changes_back_to_the_old_one(user, file):
    play(user, file, step("One"), step("Two", "same"))
    type_weight(user, 77)
    add_scene(user)
    user.press("Ctrl+Z")
    assert (place(user), weight(user), user.window.isWindowModified()) == ("Mine · 1 of 2 · changed", 77, True)


def test_undo_does_not_take_back_the_steps_that_were_saved(user, file):
    play(user, file, step("One"), step("Two", "same"))
    user.press("Esc")
    type_weight(user, 5)
    user.command("Play my lesson")
    type_weight(user, 77)
    user.click("Leave")
    user.answer("Ctrl+S")
    user.press("Ctrl+Z")
    user.answer("Ctrl+S")
    assert (weight(open_project(file)), weight(steps_in(file)[0])) == (1, 77)


def test_deleting_the_step_on_screen_moves_on_and_then_leaves(user, file):
    play(user, file, step("One"), step("Two", "full"))
    user.command("Edit my lesson…")
    user.click("Delete")
    assert (place(user), user.document.sliding.padding) == ("Mine · 1 of 1", "full")
    user.click("Delete")
    assert not user.window.pages.in_lesson


def test_undo_takes_back_the_lessons_edits_and_the_steps_latest_first(user, file):
    def state():
        return len(user.window.pages.own_document.lesson.steps), weight(user)

    play(user, file, step("One"), step("Two"))
    user.command("Edit my lesson…")
    user.click("Delete")
    user.window.lecture.editor.hide()
    user.window.activateWindow()
    user.wait()
    type_weight(user, 77)
    for key, expected in (
        ("Ctrl+Z", (1, 1)),
        ("Ctrl+Z", (2, 1)),
        ("Ctrl+Z", (2, 1)),
        ("Ctrl+Y", (1, 1)),
        ("Ctrl+Y", (1, 77)),
    ):
        user.press(key)
        assert state() == expected


def test_undo_in_a_lesson_leaves_the_work_behind_it_alone(user):
    type_weight(user, 5)
    type_weight(user, 6)
    user.press("Ctrl+Z")
    user.command("4  Finding edges")
    user.press("Ctrl+Y", "Ctrl+Z", "Ctrl+Z")
    user.click("Leave")
    assert weight(user) == 5


def test_a_recovered_lesson_plays(user, file, tmp_path):
    play(user, file, step("One"))
    type_weight(user, 77)
    user.window.file_actions.recovery.write()
    user.wait()
    (copy,) = (tmp_path / "state").rglob("*.convscope")
    shutil.copy(copy, copy.with_stem("crashed"))
    user.answer("Ctrl+N", "Discard")
    user.window.file_actions.offer_recovery()
    user.click("Restore it")
    assert (place(user), weight(user), user.window.isWindowModified()) == ("Mine · 1 of 1", 77, True)


def test_saving_keeps_a_question_open_and_a_step_that_plays_at_its_start(user, file, qtbot):
    asking = step("Guess", views=Views(convolve=StepperView(ask="cell")))
    network = project_of(small_setup())
    play(user, file, asking, step("Watch", document=network.document, views=network.views, plays=True))
    user.press("PgDown")
    user.answer("Ctrl+S")
    user.press("PgDown")
    qtbot.waitUntil(lambda: user.timeline.head.step > 0, timeout=60_000)
    user.press("Space")
    assert not user.window.isWindowModified()
    user.enter("Batch size", "10")
    user.answer("Ctrl+S")
    assert steps_in(file)[1].document.network.settings.batch_size == 10
    assert [(each.views.convolve.ask, each.runs) for each in steps_in(file)] == [("cell", ()), (None, ())]


def test_training_in_a_step_is_saved_with_it(user, file):
    network = project_of(small_setup())
    play(user, file, step("Train", document=network.document, views=network.views))
    user.press("Right", "Right", "Esc")
    user.answer("Ctrl+S")
    assert [each.step for each in steps_in(file)[0].runs[0].timeline.snapshots] == [0, 1, 2]
    assert open_project(file).runs == ()


def test_training_that_a_reset_took_away_is_offered_back(user, file):
    network = project_of(small_setup())
    play(user, file, step("Train", document=network.document, views=network.views))
    user.press("Right", "Right", "Backspace")
    assert user.timeline.head.step == 0
    user.click("Bring my changes back")
    assert (user.timeline.head.step, user.window.isWindowModified()) == (2, True)


def test_a_drawing_that_a_reset_took_away_is_offered_back(user, file):
    network = project_of(small_setup())
    play(user, file, step("Draw", document=network.document, views=network.views))
    user.press("D", "Backspace")
    assert user.training.view.picture is None
    user.click("Bring my changes back")
    assert (user.training.view.picture.shape, place(user)) == ((1, 12, 10), "Mine · 1 of 1 · changed")


def test_a_breakpoint_and_a_drawing_are_work(user, file):
    network = project_of(small_setup())
    play(user, file, step("Stop"), step("Draw", document=network.document, views=network.views), step("Last"))
    user.press("B")
    assert (place(user), user.window.isWindowModified()) == ("Mine · 1 of 3 · changed", True)
    user.press("PgDown", "D", "PgDown")
    user.answer("Ctrl+S")
    stop, draw, _ = steps_in(file)
    assert (stop.views.convolve.breakpoints.cells, draw.views.network.picture.shape) == (((0, 0),), (1, 12, 10))


def test_a_rewound_run_can_be_made_a_step(user):
    user.start_from(project_of(small_setup(), 3))
    user.press("Left", "Ctrl+K")
    (run,) = user.document.lesson.steps[0].runs
    assert (run.timeline.head.step, run.timeline.loss[:, 0].tolist()) == (2, [1, 2])


def test_what_is_being_typed_stays_in_its_step(user, file):
    play(user, file, step("One", "full"))
    user.press("K")
    user.type("77")
    user.click("Leave")
    assert (weight(user), user.document.sliding.padding) == (1, "valid")
    user.answer("Ctrl+S")
    assert weight(steps_in(file)[0]) == 77


# A lesson that ships


def test_a_shipped_scene_is_saved_as_ones_own_work(user, file):
    user.command("4  Finding edges")
    type_weight(user, 77)
    user.answer("Ctrl+S", file)
    assert (weight(open_project(file)), steps_in(file), user.window.isWindowModified()) == (77, (), False)
    type_weight(user, 88)
    user.answer("Ctrl+S")
    user.click("Leave")
    assert (weight(user), weight(open_project(file)), user.window.file_actions.path) == (88, 88, file)
    assert weight(shipped_lesson("edges").steps[0]) == 1


def test_a_saved_scene_opens_as_it_was_saved_after_a_reset(user, file):
    user.command("4  Finding edges")
    type_weight(user, 77)
    user.answer("Ctrl+S", file)
    user.press("Backspace")
    user.click("Leave")
    assert (weight(user), user.window.file_actions.path, user.window.isWindowModified()) == (77, file, False)


def test_a_shipped_scene_is_unsaved_again_when_adding_it_is_undone(user):
    user.command("4  Finding edges")
    type_weight(user, 77)
    add_scene(user)
    user.press("Ctrl+Z")
    assert (weight(user), user.window.pages.own_document.lesson.steps) == (77, ())
    assert user.answer("Ctrl+Q", "Cancel")[0].startswith("Save the changes to “")


def test_save_goes_on_to_a_scene_that_was_left(user, file):
    user.command("4  Finding edges")
    type_weight(user, 77)
    user.click("Leave")
    user.answer("Ctrl+S", file)
    assert (weight(open_project(file)), user.window.isWindowModified()) == (77, False)


def test_a_shipped_scene_does_not_replace_the_open_document(user, file, tmp_path):
    type_weight(user, 5)
    user.answer("Ctrl+S", file)
    type_weight(user, 6)
    user.command("4  Finding edges")
    type_weight(user, 77)
    user.answer("Ctrl+S", tmp_path / "scene.convscope")
    assert (weight(open_project(file)), weight(open_project(tmp_path / "scene.convscope"))) == (5, 77)
    user.answer("Ctrl+Q", "Save")
    assert (user.window.isHidden(), weight(open_project(file))) == (True, 6)


def test_quit_asks_about_each_changed_step_of_a_shipped_lesson(user, tmp_path):
    user.command("4  Finding edges")
    type_weight(user, 77)
    user.press("PgDown")
    type_weight(user, 88)
    first, second = tmp_path / "first.convscope", tmp_path / "second.convscope"
    user.answer("Ctrl+Q", "Save", None)
    asked = user.answer("Ctrl+Q", "Save", second, "Save", first)
    assert asked[1] == "Save the changes to “Left minus right”?"
    assert (user.window.isHidden(), weight(open_project(first)), weight(open_project(second))) == (True, 77, 88)


def test_watching_a_lesson_is_not_work(user):
    user.command("7  Colour and many filters")
    user.press("PgDown", "PgDown", "F", "Right", *["PgDown"] * 4)
    assert user.timeline.head.step
    user.answer("Ctrl+Q")
    assert user.window.isHidden()


def test_a_changed_step_survives_a_crash(user, tmp_path):
    user.command("4  Finding edges")
    type_weight(user, 77)
    user.window.file_actions.recovery.write()
    user.wait()
    (copy,) = (tmp_path / "state").rglob("*.convscope")
    assert weight(open_project(copy)) == 77


def test_a_saved_step_and_the_lesson_made_from_it_do_not_overwrite_each_other(user, file, tmp_path):
    user.command("4  Finding edges")
    type_weight(user, 77)
    user.answer("Ctrl+S", file)
    user.press("Ctrl+K")
    user.window.lecture.editor.hide()
    user.answer("Ctrl+S", mine := tmp_path / "mine.convscope")
    type_weight(user, 88)
    user.answer("Ctrl+S")
    assert (weight(open_project(file)), [weight(each) for each in steps_in(mine)]) == (88, [77])


def test_what_is_discarded_is_gone_even_if_quitting_is_called_off(user):
    type_weight(user, 5)
    user.command("4  Finding edges")
    type_weight(user, 77)
    user.answer("Ctrl+Q", "Discard", "Cancel")
    assert weight(user) == 1
    user.click("Leave")
    assert weight(user) == 5


def test_a_read_that_outlasts_its_document_lands_in_no_other(user, tmp_path):
    release = threading.Event()

    def slow():
        release.wait(60)
        return Loaded(np.ones((4, 4)))

    user.window.opener.read(slow, taken := Mock(), "input")
    user.window.lecture.open("edges")
    release.set()
    user.wait()
    assert not taken.called
