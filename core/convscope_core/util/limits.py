"""The stated limits. Each is checked from shapes, before anything large is allocated."""

from convscope_core.util.errors import InputError

MAX_PIXELS = 120_000_000
MAX_KERNEL_SIDE = 63
MAX_TEXT_BYTES = 50_000_000
MAX_ARRAY_BYTES = 4_000_000_000
LARGEST_SETTING = 1_000_000


def check_range(name: str, values: tuple[int, ...], least: int) -> None:
    for value in values:
        if not least <= value <= LARGEST_SETTING:
            raise InputError(f"The {name} must be from {least} to {LARGEST_SETTING:,}, not {value}.")


def check_memory(byte_count: int, what: str) -> None:
    """Refuse arrays that would pass the limit. `what` starts the message."""
    if byte_count > MAX_ARRAY_BYTES:
        gigabytes = max(byte_count, MAX_ARRAY_BYTES + 10**8) / 10**9  # Never rounded down to the limit itself.
        raise InputError(
            f"{what} would take {gigabytes:,.1f} GB of arrays; the limit is {MAX_ARRAY_BYTES // 10**9} GB."
        )


def check_kernel_size(rows: int, columns: int) -> None:
    if max(rows, columns) > MAX_KERNEL_SIDE:
        raise InputError(f"The kernel is {rows} × {columns}; the limit is {MAX_KERNEL_SIDE} × {MAX_KERNEL_SIDE}.")
