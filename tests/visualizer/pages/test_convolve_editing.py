"""Changing the layer and its input, through the window."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QApplication

from convscope.pages import stepping
from convscope.state.jobs import Worker

VERTICAL_EDGES = [[19, 0, -19], [38, 0, -38], [0, 0, 0]]
RARE = "Dilation, border, flip, transposed"


def kernel(user):
    return user.document.bank.kernel[0].tolist()


def test_it_opens_on_the_heart_and_a_preset_changes_the_result(user):
    assert user.result == VERTICAL_EDGES
    user.choose("Kernel", "Horizontal edges")
    assert user.result == [[19, 57, 19], [0, -38, 0], [0, -19, 0]]


def test_typing_runs_along_the_kernel_and_each_cell_is_one_undo(user):
    user.click_at(user.cell("kernel", 0, 1))
    user.type("1/9 -2.5\n")
    assert kernel(user)[0] == [1, 1 / 9, -2.5]
    assert "1/9" in user.texts()
    user.press("Ctrl+Z")
    assert kernel(user)[0] == [1, 1 / 9, -1]
    user.press("Ctrl+Z", "Ctrl+Shift+Z")
    assert kernel(user)[0] == [1, 1 / 9, -1]


def test_the_kernel_is_edited_from_the_keyboard_alone(user):
    user.press("K", "Down", "Delete", "Right", "7", "Up", "Esc", "Right")
    assert kernel(user)[1] == [0, 7, -1]
    assert user.stepper.position[:2] == (0, 1)


@pytest.mark.parametrize(("typed", "key", "complains"), [("55", "Esc", False), ("1/0", "Return", True)])
def test_typing_that_is_cancelled_or_wrong_changes_nothing(user, typed, key, complains):
    user.press("K", "Right")
    user.type(typed)
    user.press(key)
    assert user.result == VERTICAL_EDGES
    assert not user.window.session.history.can_undo
    assert bool(user.message) == complains


def test_scrolling_moves_a_weight_in_steps_that_suit_the_kernel(user):
    user.scroll(user.cell("kernel", 1, 1), -2)
    assert kernel(user)[1][1] == -2
    user.choose("Kernel", "Box blur")
    user.scroll(user.cell("kernel", 1, 1), 1)
    assert "2/9" in user.texts()


def test_a_block_is_pasted_at_the_selected_cell_or_as_the_whole_kernel(user):
    user.click_at(user.cell("kernel", 1, 1))
    user.paste("5\t6\n7\t8")
    assert kernel(user) == [[1, 0, -1], [1, 5, 6], [1, 7, 8]]
    user.paste("[1 2 1]", "Ctrl+Shift+V")
    assert kernel(user) == [[1, 2, 1]]


def test_a_kernel_that_does_not_fit_gives_a_sentence_and_padding_mends_it(user):
    user.enter("Kernel size", "7 x 3")
    assert user.reads("The 7 × 3 kernel does not fit the 5 × 5 input")
    user.press("Space", "Right", "End", "Z", "M", "K", "Ctrl+C")
    user.click("Same")
    assert np.shape(user.result) == (5, 5)


def test_stride_and_flip(user):
    user.enter("Stride", 2)
    assert user.result == [[19, -19], [0, 0]]
    user.click(RARE, "Flip the kernel")
    assert user.result == [[-19, 19], [0, 0]]
    assert user.reads("turned 180°")


@pytest.mark.parametrize(
    ("border", "row"),
    [
        ("Zeros", [0, 0, 1, 2, 3, 0, 0]),
        ("Reflect", [3, 2, 1, 2, 3, 2, 1]),
        ("Symmetric", [2, 1, 1, 2, 3, 3, 2]),
        ("Replicate", [1, 1, 1, 2, 3, 3, 3]),
        ("Circular", [2, 3, 1, 2, 3, 1, 2]),
    ],
)
def test_borders(user, border, row):
    user.paste("1 2 3")
    user.paste("1", "Ctrl+Shift+V")
    user.enter("Padding", "0 x 2")
    user.click(RARE)
    user.choose("Border", border)
    assert user.result == [row]


def test_a_stage_that_is_switched_on_is_shown(user):
    user.choose("Activation", "ReLU")
    assert user.result == [[19, 0, 0], [38, 0, 0], [0, 0, 0]]
    user.click("Max")
    assert user.result == [[38]]
    user.click_at(user.point(user.figure.figure.cards.pipeline.adjusted(0, 0, -900, 0)))
    assert user.result == VERTICAL_EDGES


def test_colour_both_ways_and_gray(user):
    user.choose("Input", "Colour 3 × 5 × 5")
    user.click("Each channel")
    each = np.array(user.result)
    assert each.shape == (3, 3, 3)
    user.click("Sum channels")
    user.enter("Bias", 2)
    assert user.result == (each.sum(axis=0) + 2).tolist()
    user.click("Gray")
    assert user.document.bank.depth == 1


def test_a_filter_is_picked_from_the_bank_and_the_bank_sent_on(user):
    user.click("Add filter", "Add filter")
    user.click_at(user.point(user.layout.thumbnails[0][1].box))
    assert user.result == VERTICAL_EDGES
    user.press("Ctrl+Return")
    assert user.document.source.values.shape == (3, 3, 3)


def test_typing_drawing_and_cropping_the_input(user):
    user.double_click_at(user.cell("source", 0, 0))
    user.type("9\n")
    user.press("Esc", "D")
    user.drag(user.cell("source", 1, 1), user.cell("source", 1, 3))
    user.press("X")
    user.drag(user.cell("source", 0, 0), user.cell("source", 2, 3))
    assert user.document.source.values[0].tolist() == [[9, 20, 20, 20], [20, 20, 20, 20], [20, 1, 1, 1]]
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert user.result == VERTICAL_EDGES


def test_a_later_stage_is_not_cropped_as_if_it_were_the_input(user):
    user.press("X")
    user.choose("Activation", "ReLU")
    user.drag(user.cell("source", 0, 0), user.cell("source", 1, 1))
    assert user.document.plane == (5, 5)
    user.press("X")
    user.drag(user.cell("source", 0, 0), user.cell("source", 2, 3))
    assert user.document.plane == (3, 4)


def test_pasting_an_empty_clipboard_says_so(user):
    QApplication.clipboard().clear()
    user.press("Ctrl+V")
    assert user.message
    assert user.result == VERTICAL_EDGES


def test_a_bad_paste_leaves_the_work_as_it_was(user):
    user.paste("1 2 3\n4 5")
    assert "2" in user.message
    assert user.result == VERTICAL_EDGES


def test_copying_and_saving(user, tmp_path, monkeypatch):
    user.press("Ctrl+C")
    assert np.loadtxt(QApplication.clipboard().text().splitlines()).tolist() == VERTICAL_EDGES
    paths = iter([tmp_path / "z.npy", tmp_path / "z.csv", tmp_path / "z.png"])
    monkeypatch.setattr(stepping, "ask_where_to_save", lambda *_: next(paths))
    user.press("Ctrl+E", "Ctrl+E", "Ctrl+E")
    assert np.load(tmp_path / "z.npy").tolist() == VERTICAL_EDGES
    assert np.loadtxt(tmp_path / "z.csv", delimiter=",").tolist() == VERTICAL_EDGES
    red, _, blue = Image.open(tmp_path / "z.png").getpixel((0, 1))
    assert blue > red


def test_with_real_workers_the_figure_ends_on_the_last_edit(user, qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr(Worker, "synchronous", False)
    pixels = np.random.default_rng(0).integers(0, 256, (600, 800), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")

    def wait_until(done):
        qtbot.waitUntil(lambda: done() and user.stepper.is_current, timeout=60_000)

    user.drop(tmp_path / "photo.png")
    wait_until(lambda: user.document.plane == (600, 800))
    user.press("K")
    user.type("0 0 0 0 12 0 0 0 0\n")
    wait_until(lambda: not user.stepper.busy)
    np.testing.assert_array_equal(user.result, 12.0 * pixels[1:-1, 1:-1])
    user.press("Esc", "M")
    wait_until(lambda: user.stepper.position[:2] == divmod(pixels[1:-1, 1:-1].argmax(), 798))
