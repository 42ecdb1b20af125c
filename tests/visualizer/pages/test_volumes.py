"""The arrangement by channel, used as a person uses it."""

import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from convscope.figures.grid_view import GridView
from convscope_core.formats.project_file import open_project, save_project
from documents import document_of, naive_map, volumes
from oracles import noise


def show(user, document):
    user.window.session.edit(lambda _: document)


def written_sum(user):
    """Read the line under the rows: its terms, its sign and its total."""
    texts = [text.strip() for text in user.texts()]
    start = next(index for index, text in enumerate(texts) if re.fullmatch(r"Z\[\d+, \d+\] (=|so far:)", text))
    end = next(index for index in range(start, len(texts)) if texts[index] in ("=", "≈"))
    *terms, total = (float(text.strip("()").replace("−", "-")) for text in texts[start + 1 : end + 2 : 2])
    return terms, texts[end], total


@pytest.fixture
def colour(user):
    user.choose("Input", "Colour 3 × 5 × 5")
    user.click("Sum channels")
    return user


@pytest.fixture
def deep(user):
    show(user, document_of((noise(20, 4, 4) * 4).round(), (noise(8, 20, 3, 3, seed=1) * 2).round()))
    return user


def partial_sums(user):
    return np.array(
        [naive_map(plain(user), [channel])[user.stepper.position[:2]] for channel in range(user.document.bank.depth)]
    )


def plain(user):
    """The naive loops take padding only as numbers."""
    return replace(user.document, sliding=replace(user.document.sliding, padding=((0, 0), (0, 0))))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(volumes(), st.integers(0, 99), st.integers(0, 99), st.integers(0, 9))
def test_the_rows_on_screen_add_up_to_the_true_value(user, document, row, column, scrolled):
    show(user, document)
    steps = user.stepper.stage.steps
    cell = steps.cell(row % steps.rows, column % steps.columns)
    user.stepper.go(cell, 0, first_row=scrolled)
    terms, sign, total = written_sum(user)
    shares = [naive_map(document, [each.channel])[cell[:2]] for each in user.layout.rows]
    slack = 1e-9 if sign == "=" else 0.006 * max(map(abs, [*terms, total]))
    assert terms[: len(shares)] == pytest.approx(shares, abs=slack)
    assert total == pytest.approx(naive_map(document)[cell[:2]], abs=slack)
    assert sum(terms) == pytest.approx(total, abs=slack * (len(terms) + 1))


def test_the_channels_that_give_most_have_rows_and_the_others_are_a_scroll_away(deep):
    order = np.argsort(-np.abs(partial_sums(deep)), kind="stable").tolist()
    assert list(deep.layout.choice.rows) == order[:3]
    assert deep.reads("17 other channels")
    deep.scroll(deep.cell("source", 0, 0), -2)
    assert list(deep.layout.choice.rows) == order[2:5]
    track = deep.layout.scroller
    deep.drag(deep.point(track), deep.point(track.translated(0, track.height())))
    assert list(deep.layout.choice.rows) == order[-3:]
    assert deep.stepper.view.zoom == 1


def test_a_row_stays_put_while_its_weights_are_typed_to_nothing(deep):
    rows = deep.layout.choice.rows
    deep.click_at(deep.cell("kernel", 0, 0))
    deep.type("0\n" * 9)
    assert not deep.document.bank.kernel[rows[0]].any()
    assert (deep.layout.choice.rows, deep.figure.editor.selection) == (rows, ("kernel", rows[1], 0, 0))
    deep.press("Esc")
    assert rows[0] not in deep.layout.choice.rows


def test_stepping_by_channel_takes_the_channels_in_order(deep):
    deep.press("H", *["Right"] * 5)
    assert (deep.stepper.status, deep.stepper.position[:2]) == ("Channel 5 of 20", (0, 1))
    shares = partial_sums(deep)
    assert written_sum(deep) == ([shares[3], shares[4], shares[:3].sum()], "=", shares[:5].sum())


def test_only_a_stage_with_channels_offers_to_step_by_them(user):
    assert not user.page.transport._units.buttons["channel"].isVisible()
    user.choose("Input", "Colour 3 × 5 × 5")
    user.click("Channel")
    assert user.stepper.view.unit == "channel"


def test_every_slice_and_the_bias_are_typed_in_place(colour):
    colour.click_at(colour.cell("kernel", 1, 2, place=2))
    colour.type("7\n")
    colour.double_click_at(colour.cell("source", 4, 0, place=1))
    colour.type("9\n")
    colour.click_at(colour.cell("bias", 0, 0))
    colour.type("1/4\n")
    bank = colour.document.bank
    assert (bank.kernel[:, 1, 2].tolist(), bank.bias[0]) == ([-1, -1, 7], 0.25)
    assert colour.document.source.values[:, 4, 0].tolist() == [0, 9, 3]
    assert colour.reads("+ 1/4")


def lit(user, point):
    user.hover(point)
    with patch.object(GridView, "highlight", autospec=True) as lighting:
        user.figure.grab()
    views = [call.args[0] for call in lighting.call_args_list]
    return {(pane.role, pane.key) for pane in user.layout.panes if any(pane.grid_view is each for each in views)}


def test_pointing_links_across_the_rows(colour):
    every_row = {(role, channel) for role in ("source", "partial") for channel in range(3)}
    assert lit(colour, colour.cell("result", 0, 0)) == every_row
    assert lit(colour, colour.cell("source", 2, 2, place=1)) == {("partial", 1), ("result", None)}
    assert lit(colour, colour.cell("kernel", 0, 0, place=2)) == {("source", 2)}
    assert lit(colour, colour.cell("partial", 0, 0)) == {("source", 0), ("result", None)}


def test_a_filter_is_chosen_among_the_blocks(deep):
    deep.click_at(deep.point(deep.layout.filters[4][0]))
    assert deep.document.bank.selected == 4
    deep.click_at(deep.point(deep.layout.filters[-1][0]))
    assert deep.reads("Filter 6")


def test_a_depthwise_filter_reads_one_channel_and_is_edited_there(colour, tmp_path):
    colour.enter("Groups", "3")
    colour.figure.setFocus()
    colour.press("F")
    assert [pane.key for pane in colour.layout.panes if pane.is_cut] == [0, 2]
    colour.double_click_at(colour.cell("source", 0, 0))
    colour.type("8\n")
    assert colour.document.source.values[:, 0, 0].tolist() == [3, 8, 0]
    colour.arrange("Standard")
    colour.double_click_at(colour.cell("source", 0, 1))
    colour.type("5\n")
    assert colour.document.source.values[:, 0, 1].tolist() == [3, 5, 1]
    assert colour.result == naive_map(plain(colour)).tolist()
    save_project(tmp_path / "a.convscope", colour.window.pages.project())
    opened = open_project(tmp_path / "a.convscope")
    assert (opened.document.bank.groups, opened.views.convolve.arrangement) == (3, "standard")


def test_a_question_shows_every_slice_and_no_sum(colour):
    colour.click_at(colour.cell("bias", 0, 0))
    colour.type("700\n")
    colour.press("Esc", "Right")
    answer = f"{colour.result[0][1]:.0f}"
    assert answer in colour.texts()
    colour.press("Q")
    assert len(colour.layout.rows) == 3
    assert not any(answer in text for text in colour.texts())


def test_the_kernels_gradient_has_a_slice_for_each_channel(colour):
    colour.window.pages.switch_to("backprop")
    x = colour.document.source.values
    assert [row.made.channel for row in colour.layout.rows] == [0, 1, 2]
    assert colour.reads("R = {:.0f} G = {:.0f} B = {:.0f}".format(*x[:, :3, :3].sum(axis=(1, 2))))


def test_the_rows_stay_while_the_window_races_and_are_ranked_when_it_stops(deep):
    rows = deep.layout.choice.rows
    deep.stepper.set_speed(1)
    deep.press("Space")
    deep.stepper.go(deep.stepper.stage.steps.cell(1, 0))
    assert (deep.layout.choice.rows, deep.reads("3 of 20")) == (rows, True)
    deep.press("Space")
    assert rows != deep.layout.choice.rows == tuple(np.argsort(-np.abs(partial_sums(deep)), kind="stable")[:3])


def test_a_double_click_edits_the_channel_that_was_under_the_pointer(deep):
    channel = deep.layout.choice.rows[0]
    deep.double_click_at(deep.cell("source", 3, 3))
    deep.type("77\n")
    assert np.argwhere(deep.document.source.values == 77).tolist() == [[channel, 3, 3]]


def test_side_by_side_says_which_channels_each_group_reads(colour):
    colour.enter("Groups", "3")
    colour.arrange("Side by side")
    assert {"R: 5 × 5", "Filter 1, on G", "Filter 2, on B"} <= set(colour.texts())


def test_a_flipped_filter_is_drawn_and_edited_as_it_meets_the_window(colour):
    colour.click("Dilation, border, flip, transposed", "Flip the kernel")
    for row in colour.layout.rows:
        drawn = row.kernel.numbers(range(3), range(3))[0]
        window = colour.document.source.values[row.channel, :3, :3]
        assert (window * drawn).sum() == row.made.numbers(range(1), range(1)).item()
    colour.click_at(colour.cell("kernel", 0, 1))
    colour.type("7\n")
    colour.scroll(colour.cell("kernel", 0, 1), 1)
    assert colour.document.bank.kernel[0, 2, 1] == 8


def test_scrolling_through_the_rows_changes_no_weight_unless_it_is_selected(deep):
    document = deep.document
    deep.scroll(deep.cell("kernel", 1, 1), -3)
    assert (deep.document is document, deep.layout.choice.first) == (True, 3)
    deep.click_at(deep.cell("kernel", 1, 1))
    deep.scroll(deep.cell("kernel", 1, 1), 2)
    assert (deep.document.bank.weights - document.bank.weights).sum() == 2


def test_the_enlarged_window_is_edited_as_the_input_is(user):
    show(user, document_of(noise(3, 40, 40), noise(3, 3, 3)))
    row, column, _ = position = user.stepper.position
    user.double_click_at(user.point(user.layout._patch_box(user.layout.rows[1])))
    user.type("77\n")
    assert np.argwhere(user.document.source.values == 77).tolist() == [[1, row + 1, column + 1]]
    assert user.stepper.position == position
