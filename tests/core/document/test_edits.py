import numpy as np
import pytest
from hypothesis import given

from convscope_core.document import edits, history, samples
from convscope_core.document.history import History
from convscope_core.document.presets import KERNELS, find_kernel, preset_name
from convscope_core.util.errors import InputError
from convscope_core.util.structs import same
from documents import document_of
from oracles import noise
from strategies import pairs

HEART = edits.first_document()


@given(pairs(1, 6), pairs(0, 5))
def test_growing_a_kernel_and_shrinking_it_again_changes_nothing(size, more):
    document = document_of([[0.0]], noise(*size))
    assert same(edits.resized(edits.resized(document, tuple(np.add(size, more))), size), document)


def test_rotating_turns_clockwise():
    assert edits.rotated(document_of([[0.0]], [[1, 2, 3]])).bank.kernel.tolist() == [[[1], [2], [3]]]


@pytest.mark.parametrize(
    ("kernel", "fractions"), [([[1, 2]], {"1/3", "2/3"}), ([[1, -1]], {"1/2", "-1/2"}), ([[-1, -3]], {"1/4", "3/4"})]
)
def test_normalising_whole_weights_gives_fractions(kernel, fractions):
    bank = edits.normalised(document_of([[0.0]], kernel)).bank
    assert set(bank.fractions) == fractions
    assert np.abs(bank.kernel).sum() == pytest.approx(1)


@pytest.mark.parametrize("weight", [0, np.inf, np.nan])
def test_what_cannot_be_normalised_is_refused(weight):
    with pytest.raises(InputError, match="finite weights"):
        edits.normalised(document_of([[0.0]], [[weight]]))


def test_a_block_grows_the_kernel_and_leaves_the_old_document_alone():
    grown = edits.with_weights_at(HEART, (0, 2, 2), np.array([[7, 8]]))
    assert grown.bank.kernel[0].tolist() == [[1, 0, -1, 0], [1, 0, -1, 0], [1, 0, 7, 8]]
    assert same(HEART, edits.first_document())


def test_added_filters_all_differ():
    document = HEART
    for _ in range(19):
        document = edits.added_filter(document)
    assert len(np.unique(document.bank.weights, axis=0)) == 20


def test_removing_a_duplicate_gives_the_bank_back_and_the_last_filter_stays():
    assert same(edits.removed_filter(edits.duplicated_filter(HEART)), HEART)
    assert edits.removed_filter(HEART) is HEART


def test_a_summing_filter_follows_the_channels_of_the_input():
    colour = edits.summing_channels(edits.with_source(HEART, samples.sample("colour")), True)
    assert (colour.bank.depth, edits.with_gray(colour, True).bank.depth) == (3, 1)
    with pytest.raises(InputError, match="for 2 channels, but the input has 3"):
        edits.with_kernel(colour, np.ones((2, 3, 3)))


@pytest.mark.parametrize(("value", "dtype"), [(200, np.uint8), (-19, np.float32), (0.5, np.float32), (256, np.float32)])
def test_a_pixel_never_wraps_round(value, dtype):
    document = document_of(np.zeros((2, 2), np.uint8), [[1]])
    values = edits.with_input_at(document, document.source.values, (0, 1, 1), np.array(value)).source.values
    assert (values.dtype, values[0, 1, 1]) == (dtype, value)


def test_every_sample_loads_under_its_title():
    assert {name: samples.sample(name).name for name in samples.TITLES} == samples.TITLES


def test_every_preset_is_found_by_its_title_and_by_its_weights():
    for name, preset in KERNELS.items():
        assert find_kernel(preset.title.upper()) is preset
        assert preset_name(preset.weights) == name


def biases(past):
    """List the bias of each entry, newest first, by undoing them all."""
    seen = [past.current.bank.bias[0]]
    while past.can_undo:
        past.move(-1)
        seen.append(past.current.bank.bias[0])
    return seen


@pytest.mark.parametrize(
    ("recorded", "kept"),
    [
        ([(1, None), (2, None)], [2, 1, 0]),
        ([(1, None), (1, None)], [1, 0]),
        ([(1, "drag"), (2, "drag"), (3, "other")], [3, 2, 0]),
        ([(1, "typing"), (0, "typing")], [0]),
    ],
)
def test_history_keeps_one_entry_for_each_gesture_that_changed_something(recorded, kept):
    past = History(HEART)
    for bias, gesture in recorded:
        past.record(edits.with_bias(HEART, bias), gesture)
    assert biases(past) == kept


def test_an_edit_after_undo_drops_what_could_be_redone():
    past = History(HEART)
    past.record(edits.with_bias(HEART, 1))
    past.move(-1)
    past.record(edits.with_bias(HEART, 2))
    assert not past.can_redo
    assert biases(past) == [2, 0]


@pytest.mark.parametrize(("limit", "value", "kept"), [("MOST_ENTRIES", 3, [5, 4, 3]), ("MOST_BYTES", 1, [5, 4])])
def test_history_is_bounded_but_can_always_undo_once(monkeypatch, limit, value, kept):
    monkeypatch.setattr(history, limit, value)
    past = History(HEART)
    for bias in range(1, 6):
        past.record(edits.with_bias(HEART, bias))
    assert biases(past) == kept


def test_groups_cut_wires_and_joining_them_again_changes_no_output():
    weights = np.arange(1.0, 9).reshape(2, 4, 1, 1)
    grouped = edits.with_groups(document_of(noise(4, 3, 3), weights), 2)
    assert grouped.bank.weights[..., 0, 0].tolist() == [[1, 2], [7, 8]]
    joined = edits.with_groups(grouped, 1)
    assert joined.bank.weights[..., 0, 0].tolist() == [[1, 2, 0, 0], [0, 0, 7, 8]]
    depthwise = edits.with_groups(grouped, 4)
    assert (depthwise.bank.weights.shape, bool(depthwise.bank.weights.all())) == ((4, 1, 1, 1), True)
    with pytest.raises(InputError, match="divide the 4 channels"):
        edits.with_groups(grouped, 3)


def test_every_group_gains_and_loses_a_filter_alike():
    grouped = edits.selecting(edits.with_groups(document_of(noise(4, 5, 5), noise(2, 4, 3, 3)), 2), 1)
    for grown in (edits.added_filter(grouped), edits.duplicated_filter(grouped)):
        assert (len(grown.bank.weights), grown.bank.selected) == (4, 3)
        assert np.array_equal(grown.bank.weights[::2], grouped.bank.weights)
        assert np.array_equal(edits.removed_filter(grown).bank.weights, grouped.bank.weights)
    assert edits.removed_filter(grouped) is grouped


def test_groups_follow_the_input_and_a_pasted_bank():
    grouped = edits.with_groups(document_of(noise(6, 5, 5), noise(6, 6, 3, 3)), 6)
    for channels, groups in ((3, 3), (4, 2), (1, 1)):
        bank = edits.with_source(grouped, document_of(noise(channels, 5, 5), [[1]]).source).bank
        assert (bank.groups, bank.channels) == (groups, channels)
    assert edits.with_kernel(grouped, noise(4, 3, 1, 1)).bank.groups == 2


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_of_one_cell_is_never_all_zeros(name):
    document = edits.resized(edits.with_preset(edits.first_document(), KERNELS[name]), (1, 1))
    for _ in range(3):
        document = edits.added_filter(document)
    assert document.bank.weights.all()


def test_raising_the_groups_step_by_step_keeps_each_slice_on_its_channel():
    document = document_of(noise(8, 3, 3), np.arange(1.0, 9).reshape(1, 8, 1, 1))
    for groups in (2, 4, 8):
        document = edits.with_groups(document, groups)
        assert document.bank.weights.ravel().tolist() == list(range(1, 9))


def test_one_pasted_filter_never_regroups_the_others():
    with pytest.raises(InputError, match="for 4 channels"):
        edits.with_kernel(document_of(noise(8, 5, 5), noise(2, 8, 3, 3)), noise(4, 3, 3))
