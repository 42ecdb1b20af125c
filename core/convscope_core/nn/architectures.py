"""The networks that come with the app."""

from convscope_core.nn.preset_names import PRESETS
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.linear import Dense
from convscope_core.ops.op import Op
from convscope_core.ops.pool import Pool
from convscope_core.util.errors import InputError


def preset_body(name: str) -> tuple[Op, ...]:
    """Return a preset's layers, but for the last, which has a unit for each class."""
    relu = Activation("relu")
    pool = Pool("max")
    match name:
        case "mini":
            return Conv(8, padding="same"), relu, pool, Conv(16, padding="same"), relu, pool
        case "lenet":
            features = Conv(6, (5, 5), padding="same"), relu, pool, Conv(16, (5, 5)), relu, pool
            return *features, Dense(120), relu, Dense(84), relu
        case "tinyvgg":
            return (Conv(10), relu, Conv(10), relu, pool) * 2
    raise InputError(f"There is no network named {name!r}. Choose from {', '.join(PRESETS)}.")
