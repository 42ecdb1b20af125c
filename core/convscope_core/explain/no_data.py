"""The values that rasters and instruments write where they have no reading."""

import numpy as np

from convscope_core.util.arrays import Array, finite_range, working_dtype

_NINES = (-999, -999.25, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, 9999, 9999.9, 99999, 999999)
_MARKERS = (*_NINES, -32767, -32768, 1 - 2**31, -(2**31), 2**31 - 1, 2**32 - 1)
"""The usual no-data markers. 255 and 65535 are not among them: in a picture they are white."""
_HUGE = 1e19
"""The size beyond which a float may be a marker, such as 1e20, 1e30, 9.97e36 or the largest float32."""


def _could_mark(values: Array) -> Array:
    return np.asarray(np.isin(values, np.array(_MARKERS, values.dtype)) | (np.abs(values) > _HUGE))


def swamping(values: Array) -> Array:
    """List the markers among these values that are large enough to swamp the others in a sum."""
    large = values[(np.abs(values) > 1e6) & np.isfinite(values)]
    return np.unique(large[_could_mark(large)])


@np.errstate(over="ignore")
def blanked(values: Array) -> Array | None:
    """Return the values with NaN for no data, or None if all are data. A marker lies well clear of the other values."""
    dtype = working_dtype(values.dtype)
    if not _could_mark(np.array(finite_range(values), dtype)).any():
        return None
    cells = values.astype(dtype)
    low, high = finite_range(np.where(_could_mark(cells), np.nan, cells))
    is_huge = np.abs(cells) > _HUGE
    is_clear = np.where(
        is_huge, np.abs(cells) > 1e6 * max(-low, high), (cells < 2 * low - high) | (cells > 2 * high - low)
    )
    missing = _could_mark(cells) & is_clear
    # On a flat ground, such a value is all that there is to see.
    return np.where(missing, np.nan, cells) if low < high and missing.any() else None
