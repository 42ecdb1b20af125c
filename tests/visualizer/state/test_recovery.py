import os

import pytest

from convscope.state.recovery import Recovery
from convscope_core.document.edits import first_document
from convscope_core.document.project import Project


@pytest.fixture
def user(threaded):
    return threaded


@pytest.fixture
def kept(window, user, tmp_path):
    """The copy of another window, which is still open."""
    Recovery(window.session, lambda: Project(first_document())).write()
    user.wait()
    (copy,) = (tmp_path / "state").rglob("*.convscope")
    return copy


def leave_empty_lock(path):
    path.with_suffix(".lock").touch()


def test_a_damaged_lock_hides_no_work_and_an_old_one_that_is_held_still_counts(window, kept):
    os.utime(kept.with_suffix(".lock"), (1, 1))
    (orphan := kept.with_stem("crashed")).write_bytes(kept.read_bytes())
    leave_empty_lock(orphan)
    assert window.file_actions.recovery.orphans() == [orphan]


def test_work_is_found_when_nothing_can_be_written(window, kept):
    resource = pytest.importorskip("resource")
    (orphan := kept.with_stem("crashed")).write_bytes(kept.read_bytes())
    leave_empty_lock(orphan)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    try:
        found = window.file_actions.recovery.orphans()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert found == [orphan]


def test_locks_without_a_copy_do_not_pile_up(window, user, kept):
    leave_empty_lock(kept.with_stem("crashed"))
    Recovery(window.session, lambda: Project(first_document())).write()
    user.wait()
    assert sorted(path.suffix for path in kept.parent.iterdir()) == [".convscope"] * 2 + [".lock"] * 2


def test_a_damaged_copy_can_be_discarded_to_reach_the_one_before(user, kept):
    (sound := kept.with_stem("sound")).write_bytes(kept.read_bytes())
    os.utime(sound, (1, 1))
    kept.with_stem("cut").write_bytes(kept.read_bytes()[:99])
    user.window.file_actions.offer_recovery()
    user.click("Restore it")
    assert "damaged" in user.message
    user.click("Discard it")
    assert user.window.file_actions.recovery.orphans() == [sound]


def test_a_folder_that_cannot_be_made_is_named(user, tmp_path):
    (tmp_path / "state").touch()
    Recovery(user.window.session, lambda: Project(first_document())).write()
    assert "would not survive a crash" in user.message
    assert "not a directory" in user.message
