"""Stepping a network's layer where it stands."""

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from convscope.state.jobs import Worker
from convscope_core.formats.project_file import open_project, save_project
from lecturer import Lecturer
from networks import EVERY_KIND, project_of, small_setup


@pytest.fixture
def user(window):
    lecturer = Lecturer(window)
    lecturer.start_from(project_of(small_setup(), 1))
    return lecturer


def shown(user):
    view = user.page.view
    row, column, _ = user.stepper.position
    values = user.stepper.stage.result.array.cell(row, column).shown
    return values[view.channel if len(values) > 1 else 0]


@pytest.mark.parametrize("layer", [0, 1, 2, 4, 5, 6, 7, 8, 9])
def test_a_cell_opens_in_the_stepper_with_the_same_number(user, layer):
    document, maps = user.document, user.inspection.values[layer]
    row, column = maps.shape[1] // 2, maps.shape[2] - 1
    user.click_at(user.map_cell(layer, 3, row, column))
    assert shown(user) == pytest.approx(maps[3, row, column], abs=1e-6)
    assert user.page.title.startswith(f"Layer {layer + 1}, {EVERY_KIND[layer].title}")
    user.press("Esc")
    assert user.document is document
    assert (user.window.pages.key, user.timeline.head.step) == ("network", 1)


def test_every_layer_is_reached_from_the_keyboard_forwards_and_backwards(user):
    values = user.inspection.values
    user.press("]", "Return")
    for layer in range(len(EVERY_KIND) + 1):
        assert shown(user) == pytest.approx(values[layer][0].max(), abs=1e-6)
        for key in ("Shift+Left", "G", "]", "G", "Ctrl+Right"):
            user.press(key)
            user.window.grab()
    assert user.training.view.selected == (0, 0)


def test_the_scores_lead_on_to_softmax(user):
    user.press("]", "[", "Return", "F", "]")
    assert user.reads("= Softmax(X)[1]")
    assert user.reads("Σ exp(score)")
    assert user.page.title.startswith("Softmax of layer")
    assert user.stepper.stage.result.array.whole().ravel() == pytest.approx(user.inspection.probabilities)


def test_a_dense_unit_is_named_by_its_number_and_steps_by_product(user):
    user.press("]", "[", "Return")
    unit = user.training.view.selected[1]
    last = user.stepper.position.term
    assert user.reads(f"Z[{unit}] =")
    assert user.reads(f"{last + 1} → {len(user.inspection.probabilities)}")
    user.press("Shift+Left")
    assert user.stepper.position.term == last - 1


def test_choosing_a_filter_leaves_the_document_alone(user):
    document = user.document
    user.click_at(user.map_cell(4, 1, 0, 0))
    user.press("F", "F")
    assert user.training.view.selected == (4, 3)
    assert np.array_equal(user.stepper.stage.kernel.array.whole(), user.inspection.parameters[4]["weight"][3])
    user.press("K", "7", "Return")
    assert user.document is document


def test_a_copy_is_an_edit_that_can_be_undone(user):
    document = user.document
    user.click_at(user.map_cell(0, 2, 1, 1))
    value = shown(user)
    user.click("Edit a copy")
    assert (user.window.pages.key, shown(user)) == ("convolve", pytest.approx(value))
    user.press("Ctrl+Z")
    assert user.document is document


def test_a_stepped_layer_is_saved_and_opens_where_it_was(user, tmp_path):
    user.click_at(user.map_cell(4, 5, 1, 2))
    value = shown(user)
    save_project(tmp_path / "layer.convscope", user.window.pages.project())
    user.start_from(project_of(small_setup(()), 0))
    user.start_from(open_project(tmp_path / "layer.convscope"))
    assert (user.window.pages.key, shown(user)) == ("layer", value)


def test_the_program_is_the_layers_and_not_the_documents(user):
    user.click_at(user.map_cell(0, 2, 1, 1))
    user.command("As NumPy")
    exec(QApplication.clipboard().text(), names := {})
    assert names["y"] == pytest.approx(user.inspection.values[0], abs=1e-5)


def test_breakpoints_outlast_a_change_of_channel_and_a_copy(user):
    user.window.pages.switch_to("convolve")
    user.press("B")
    own = user.page.view.breakpoints
    user.window.pages.switch_to("network")
    user.click_at(user.map_cell(0, 2, 1, 1))
    user.press("B")
    user.enter("Channel", "3")
    assert user.page.view.breakpoints.cells == ((1, 1),)
    user.click("Edit a copy")
    assert user.page.view.breakpoints == own != type(own)()


def test_the_channel_of_the_input_gradient_is_saved_and_copied(user):
    user.click_at(user.map_cell(4, 5, 1, 2))
    user.press("G")
    user.enter("∂L/∂X channel", "1")
    assert user.window.pages.scene().views.network.input_channel == 1
    user.click("Edit a copy")
    assert user.document.backprop.channel == 1


def test_training_waits_while_a_layer_is_stepped(user, monkeypatch):
    monkeypatch.setattr(Worker, "synchronous", False)
    user.press("]", "Space", "Return")
    user.wait()
    assert not user.training.playing
    assert user.page.title.endswith(f"step {user.timeline.shown.step}")
    user.press("Esc")
    assert user.training.playing
    user.press("Space")
