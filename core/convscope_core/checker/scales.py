"""How large the terms of a sum are, leaving out no-data values, and how much of that is a mere offset."""

from dataclasses import dataclass

import numpy as np

from convscope_core.util.arrays import Array, finite_range, sample

OUTLIER_GAP = 1000
"""An outlier is over this many times as large as the ordinary values."""
MOST_OUTLIERS = 3
"""The most distinct values that can be outliers. Each may fill any number of cells."""
_USUAL_GAP = 20
"""An unusual value lies this many times further from the median than the last usual one."""
_FEW_LEVELS = 32


@dataclass(frozen=True)
class TermScale:
    """The size of the terms that the cells of an answer add up."""

    largest: float
    """The most that a cell's terms add up to, where none is an outlier."""
    contrast: float
    """The part of that which would remain if the data had no offset. Flat data has no detail to lose, and counts 1."""
    has_outliers: bool

    @classmethod
    def of(cls, data: Array, gain: float = 1.0, bias: float = 0.0) -> "TermScale":
        """Measure sums of `data` whose weights add up to `gain` in size."""
        peaks = _peaks(data)
        if not peaks:
            return cls(bias, 1.0, has_outliers=False)
        ordinary = next(peak for peak in peaks if peak <= OUTLIER_GAP * peaks[-1])
        low, high = usual_range(sample(data))
        offset = max(low, -high, 0)
        contrast = 1 - offset / ordinary if offset < ordinary else 1.0
        return cls(ordinary * gain + bias, contrast, ordinary < peaks[0])


def _peaks(data: Array) -> list[float]:
    """Return the few largest distinct sizes, largest first. A sample would miss a lone impulse."""
    peaks: set[float] = set()
    for part in np.nditer(data, ("external_loop", "buffered"), buffersize=1 << 16):
        sizes = np.abs(part, dtype=np.float64)
        sizes = sizes[(sizes > (min(peaks) if len(peaks) > MOST_OUTLIERS else 0)) & (sizes < np.inf)]
        peaks.update(np.unique(sizes)[-MOST_OUTLIERS - 1 :].tolist())
        peaks = set(sorted(peaks)[-MOST_OUTLIERS - 1 :])
    return sorted(peaks, reverse=True)


def usual_range(values: Array) -> tuple[float, float]:
    """Return the range of the values, leaving out any that lie far from the rest."""
    whole = finite_range(values)
    low, high = _without_outliers(sample(values), whole) or whole
    return (low, high) if low < high else whole


@np.errstate(over="ignore")
def _without_outliers(some: Array, ends: tuple[float, float]) -> tuple[float, float] | None:
    """Return the range of a sample without its outliers, or None if it has none.

    `ends` are those of the whole array, which the sample may have missed.
    """
    finite = some[np.isfinite(some)]
    cells = np.sort(np.append(finite, [end for end in ends if end not in finite]))
    levels = cells[np.append(True, cells[1:] > cells[:-1])]
    # A no-data value may fill most of a scan, so where there are many levels each counts once.
    counted = levels if len(levels) > _FEW_LEVELS else cells
    distances = np.abs(counted - counted[len(counted) // 2])
    ranked = np.sort(distances[distances > 0])
    further = ranked[len(ranked) // 2 :]
    gaps = np.flatnonzero(further[1:] / _USUAL_GAP > further[:-1])
    return finite_range(counted[distances <= further[gaps[0]]]) if gaps.size else None
