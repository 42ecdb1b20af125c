import numpy as np
import pytest

from convscope import InputError, conv2d
from convscope_core.util.limits import MAX_ARRAY_BYTES, check_memory


def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)


def test_one_byte_over_does_not_read_as_the_limit():
    check_memory(MAX_ARRAY_BYTES, "This")
    with pytest.raises(InputError, match=r"4\.1 GB of arrays; the limit is 4 GB"):
        check_memory(MAX_ARRAY_BYTES + 1, "This")


@pytest.mark.parametrize(
    ("x", "kernel", "padding"),
    [((1, 1), (10**6, 1, 63, 63), 31), ((17, 1, 4, 4), (3, 3), 3500)],
    ids=["the kernel", "spare lanes"],
)
def test_all_that_is_allocated_counts(x, kernel, padding):
    with pytest.raises(InputError, match="the limit is 4 GB"):
        conv2d(ones(*x), ones(*kernel), padding=padding)
