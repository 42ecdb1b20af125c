from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from convscope_core.document.document import Sliding
from convscope_core.explain import breakpoints, lazy_arrays
from convscope_core.explain.breakpoints import Breakpoints
from documents import document_of, stage_of
from strategies import pairs

ROWS, COLUMNS = 7, 5
CELLS = list(np.ndindex(ROWS, COLUMNS))
cells = st.sampled_from(CELLS)


@st.composite
def stages(draw):
    """Small whole numbers, so that there are ties, and perhaps a NaN."""
    values = np.random.default_rng(draw(pairs(0, 99))).integers(-3, 4, (2, ROWS, COLUMNS)).astype(float)
    for cell in draw(st.lists(cells, max_size=1)):
        values[0][cell] = np.nan
    return stage_of(document_of(values, np.eye(3), sliding=Sliding(padding="same")))


@given(
    stages(),
    st.sampled_from([None, "above", "below", "not_finite", "padding"]),
    st.integers(-6, 6),
    st.lists(cells, max_size=2),
    cells,
    st.booleans(),
)
def test_the_next_stop_is_the_one_that_a_walk_finds(stage, condition, threshold, marked, start, forward):
    def stops(cell):
        explanation = stage.explain(*cell)
        holds = {
            "above": explanation.result > threshold,
            "below": explanation.result < threshold,
            "not_finite": ~np.isfinite(explanation.result),
            "padding": ~explanation.real,
        }
        return cell in marked or np.any(holds.get(condition, False))

    walk = [cell for cell in CELLS if cell > start] if forward else [cell for cell in CELLS[::-1] if cell < start]
    with patch.object(breakpoints, "FIRST_STRIP_CELLS", COLUMNS):
        found = breakpoints.next_stop(stage, Breakpoints(tuple(marked), condition, threshold), start, forward)
    assert found == next(filter(stops, walk), None)


@given(stages(), st.booleans())
def test_the_extreme_is_the_first_in_row_order(stage, largest):
    values = stage.result.array.whole() * (1 if largest else -1)
    with patch.object(lazy_arrays, "STRIP_CELLS", 4 * COLUMNS):
        assert breakpoints.extreme(stage, largest) == CELLS[np.nanmax(values, axis=0).argmax()]


def test_nothing_is_extreme_among_nans():
    assert breakpoints.extreme(stage_of(document_of([[np.nan]], [[1]])), True) is None
