import itertools

import pytest

from convscope_core.explain.stepping import Position, Steps

STEPS = Steps(3, 4, (2, 1, 3))


def test_products_run_through_every_tap_of_every_cell_in_order():
    positions = [STEPS.end_of(number, "product") for number in range(STEPS.count("product"))]
    assert [(*at[:2], *STEPS.tap(at)) for at in positions] == list(itertools.product(*map(range, (3, 4, 2, 1, 3))))


@pytest.mark.parametrize("unit", ["product", "cell", "row"])
def test_a_step_back_undoes_a_step_forward(unit):
    for number in range(STEPS.count(unit) - 1):
        here = STEPS.end_of(number, unit)
        assert STEPS.moved(STEPS.moved(here, unit, 1), unit, -1) == here


def test_a_step_first_finishes_what_is_half_done():
    assert STEPS.moved(Position(1, 1, 2), "cell", 1) == (1, 1, 5)
    assert STEPS.moved(Position(1, 1, 2), "row", 1) == (1, 3, 5)


def test_steps_stop_at_both_ends():
    assert STEPS.moved(STEPS.last, "row", 9) == STEPS.last
    assert STEPS.moved(STEPS.cell(1, 1), "row", -9) == STEPS.cell(0, 0)


def test_a_position_keeps_its_place_on_a_photo_when_the_stride_changes():
    before, after = Steps(500, 400, (1, 3, 3)), Steps(250, 200, (1, 3, 3))
    assert after.carried_over(before.cell(100, 300), before) == after.cell(50, 150)
    assert after.carried_over(before.last, before) == after.last
