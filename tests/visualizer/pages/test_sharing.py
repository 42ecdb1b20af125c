from types import SimpleNamespace

import pytest

from convscope.figures.sharing.matrix_layout import Pointed
from convscope_core.document import edits, samples


@pytest.fixture
def user(user):
    user.click("Sharing")
    return user


def test_only_the_dense_count_grows_with_the_image(user):
    assert {"3,145,728,000", "27"} <= set(user.texts())
    user.press("Left")
    assert {"786,432,000", "27"} <= set(user.texts())
    user.enter("Side", "2048")
    assert {"12,582,912,000", "27"} <= set(user.texts())


def test_a_convolution_can_be_the_larger(user):
    user.enter("Side", "3")
    user.enter("Units", "1")
    assert user.reads("Both need the same")
    user.enter("Filters", "4")
    assert user.reads("The convolution needs 4 times")


def test_the_matrix_is_linked_to_the_window(user):
    user.click("Matrix")
    assert user.reads("9 shared weights fill 81 of 225 entries: 64% is empty")
    layout = user.figure.figure_layout
    user.hover(user.point(layout.sparse.cell(3, 12)))
    assert user.figure.pointed == Pointed((1, 0), (2, 2), ((1, 2),))
    assert user.reads("Z[1, 0] =")
    assert user.reads("= 38")
    user.hover(user.point(layout.source.rect(4, 1)))
    assert user.figure.pointed == Pointed(pixel=(4, 1))
    assert user.reads("Z[0, 0] =")
    user.drag(user.point(layout.source.rect(1, 1)), user.point(layout.source.rect(3, 2)))
    user.press("Right")
    assert user.page.player.status == "Row 9 of 9"


def test_a_photo_shows_a_labelled_corner(user):
    user.click("Matrix")
    photo = samples.sample(next(iter(samples.GROUPS["Photos"])))
    user.window.session.edit(lambda document: edits.with_source(document, photo))
    user.press("Home")
    assert user.reads("a corner: outputs [0, 0] to [2, 2]")
    assert user.reads("over 99.9% is empty")


def test_a_kernel_that_does_not_fit_is_explained(user):
    user.click("Matrix")
    user.enter("Kernel size", "7")
    assert user.reads("does not fit")


def test_the_window_glides_between_rows_of_the_matrix(user, monkeypatch):
    user.click("Matrix")
    monkeypatch.setattr("convscope.state.stepper.time", SimpleNamespace(monotonic=lambda: 0.0))
    user.press("Right")
    setting_out = user.figure.grab().toImage()
    monkeypatch.setattr("convscope.state.stepper.time", SimpleNamespace(monotonic=lambda: 9.0))
    assert user.figure.grab().toImage() != setting_out
