"""What can be checked. The command reads this without loading the engine."""

from typing import NamedTuple

CHECKED_OPS = tuple(f"{op}{way}" for op in ("conv2d", "max_pool2d", "avg_pool2d") for way in ("", "_backward"))


class CourseStyle(NamedTuple):
    """How a course's assignments pass their arguments: the axes of x and of the kernel, and the settings."""

    x: str
    kernel: str
    settings: tuple[str, ...]
    """The names of the dictionary that holds the stride and the rest."""


STYLES = {
    "cs231n": CourseStyle("nchw", "ochw", ("conv_param", "pool_param")),
    "deeplearning-ai": CourseStyle("nhwc", "hwco", ("hparameters",)),
}
