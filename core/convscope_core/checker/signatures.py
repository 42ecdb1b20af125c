"""Working out what each parameter of a function is for, and the arguments that pass it a case."""

import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from convscope_core.checker.cases import AxisOrder, Case
from convscope_core.checker.introspection import code_words, names_modes
from convscope_core.ops.arguments import as_pair
from convscope_core.util.errors import InputError

Function = Callable[..., Any]
NAMES = {
    "grad": r"d_?(out(put)?|z|y|a|o)|d_?l_?d_?(out|z|y|o)|.*(grad|upstream|delta|error).*",
    "x": r"x|a_prev|im|(img|image|inp|input|data)s?",
    "kernel": r"w|(kernel|weight|filter|filt)s?",
    "size": r"[kf]|pool|kernel|window|(k|f|pool|pooling|kernel|window|filter)?_?(size|shape)",
    "bias": r"b|bias(es)?",
    "stride": r"s|st|(stride|step)s?(_?size)?",
    "padding": r"p|(zero_?)?(pad|padding)s?(_?(size|width|amount))?|same",
    "dilation": r"dilations?(_rate)?",
    "mode": r"mode|(pool_?)?(type|kind)|method",
    "settings": r"(conv_|pool_|h|hyper_?)?param(eter)?s?",
}
"""The usual names of a parameter in each role."""
SIDED = r"(pool|size|k|f|kernel|window|stride|s|pad|padding|p)_?(?:(h|height|y|rows)|w|width|x|cols)"
"""The names of one half of a pair, such as stride_h."""
REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Dialect:
    """What a signature leaves open, and only trying can settle."""

    pairs: bool = False
    """Sizes and strides are passed as pairs."""
    bias_axes: tuple[int, ...] = (-1,)
    """The shape that the bias is given."""
    container: str = "array"
    """What arrays are passed as: "array", "list" or "tensor"."""
    average: str = "average"
    """The word that asks a pooling function for the mean."""


DIALECTS = (
    Dialect(),
    Dialect(average="avg"),
    Dialect(average="mean"),
    Dialect(pairs=True),
    Dialect(bias_axes=(-1, 1)),
    Dialect(bias_axes=(-1, 1, 1)),
    Dialect(bias_axes=(1, 1, 1, -1)),
    Dialect(container="list"),
    Dialect(container="tensor"),
)


def name_of(function: Function) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else "function"


def parameters_of(function: Function) -> list[inspect.Parameter]:
    if not callable(function):
        raise InputError(f"check needs a function, not {type(function).__name__}.")
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


class Signature:
    """A function's parameters, each with the role that its name or its place gives it."""

    def __init__(self, function: Function, op: str, style: str) -> None:
        self.function = function
        self.op = op
        self.style = style
        self.words = code_words(function)
        self.pools = "pool" in op
        needed = ["x", "size" if self.pools else "kernel"]
        if op.endswith("_backward"):
            needed.append("grad")
        listed = parameters_of(function)
        self.parameters = [p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        if any(p.kind == p.VAR_POSITIONAL for p in listed) and not self.parameters:
            self.parameters = [inspect.Parameter(role, inspect.Parameter.POSITIONAL_ONLY) for role in needed]
        self.roles: dict[str, str] = {}
        """The role of each parameter, by its name. A role such as "size 0" is one half of a pair."""
        for parameter in self.parameters:
            if (role := self._role_by_name(parameter, needed)) and role not in self.roles.values():
                self.roles[parameter.name] = role
        for role in needed:
            self._assign_by_place(role)
        for parameter in self.parameters:
            if parameter.name not in self.roles and parameter.default is REQUIRED:
                raise InputError(
                    f"It is not clear what to pass for {parameter.name!r} in {name_of(function)}. "
                    "Give it a default, or a usual name such as bias, stride or padding."
                )

    def _role_by_name(self, parameter: inspect.Parameter, needed: list[str]) -> str | None:
        name = parameter.name.lower()
        default = parameter.default
        if self.pools and name in ("ph", "pw"):
            name = f"pool_{name[1]}"
        if sided := re.fullmatch(SIDED, name):
            role = next(role for role in ("size", "stride", "padding") if re.fullmatch(NAMES[role], sided[1]))
            return f"{role} {0 if sided[2] else 1}"
        roles = (*needed, "bias", "stride", "padding", "dilation", "mode", "settings", "size")
        found = next((role for role in roles if re.fullmatch(NAMES[role], name)), None)
        word = default.lower() if isinstance(default, str) else None
        if found == "mode" and not self.pools:
            return "padding" if default is REQUIRED or word in ("valid", "same", "full") else None
        # A convolution's size is passed only if it must be, and a short name such as f may be the kernel itself.
        if found == "size" and not self.pools and (default is not REQUIRED or "size" not in name):
            return None
        if found == "padding" and word not in (None, "valid", "same", "full"):
            return None
        return None if found == "bias" and isinstance(default, bool) else found

    def _assign_by_place(self, role: str) -> None:
        """Give a role that no name has taken to the first free parameter."""
        if self.takes(role) or (role == "size" and self.takes("settings")):
            return
        for parameter in self.parameters:
            held = self.roles.get(parameter.name)
            # In conv(a, b) and pool(x, s), the letter is not a bias or a stride.
            free = held is None or (held in ("bias", "stride", "padding") and len(parameter.name) == 1)
            if role == "size":
                free = (free or held == "stride") and type(parameter.default) in (type, int, tuple)
            if free:
                self.roles[parameter.name] = role
                return
        if role != "size":
            wanted = "x" if self.pools else "x, kernel"
            if self.op.endswith("_backward"):
                wanted += ", grad_output"
            raise InputError(f"For {self.op}, {name_of(self.function)} must take ({wanted}).")

    def parameter(self, role: str) -> inspect.Parameter | None:
        return next((p for p in self.parameters if self.roles.get(p.name) == role), None)

    def takes(self, role: str) -> bool:
        in_settings = role in ("stride", "size" if self.pools else "padding") and "settings" in self.roles.values()
        return in_settings or any(held.split()[0] == role for held in self.roles.values())

    def takes_pair(self, role: str, dialect: Dialect) -> bool:
        if parameter := self.parameter(role):
            return isinstance(parameter.default, tuple | list) or (dialect.pairs and role != "padding")
        return f"{role} 0" in self.roles.values() or (role == "size" and self.style == "cs231n")

    @property
    def names_padding(self) -> bool:
        """Whether padding is "valid" or "same", or a switch between them, rather than a number."""
        if not (parameter := self.parameter("padding")):
            return False
        unsaid = parameter.default in (REQUIRED, None) and names_modes(self.words)
        return isinstance(parameter.default, str | bool) or parameter.name in ("mode", "same") or unsaid

    def arguments(self, case: Case, order: AxisOrder, dialect: Dialect) -> tuple[list[Any], dict[str, Any]]:
        """Return a case as positional and named arguments. They are copies, in case the function changes them."""
        values = self._values(case, order, dialect)
        positional = []
        named = {}
        for parameter in self.parameters:
            role, _, half = self.roles.get(parameter.name, "").partition(" ")
            value = values.get(role, parameter.default)
            if half:
                value = as_pair(value, role)[int(half)]
            elif role in ("size", "stride", "padding") and self.takes_pair(role, dialect):
                value = as_pair(value, role)
            elif isinstance(value, np.ndarray):
                value = _contained(value, dialect.container)
            required = parameter.default is REQUIRED and parameter.kind != parameter.KEYWORD_ONLY
            if required or parameter.kind == parameter.POSITIONAL_ONLY:
                positional.append(value)
            elif role in values:
                named[parameter.name] = value
        return positional, named

    def _values(self, case: Case, order: AxisOrder, dialect: Dialect) -> dict[str, Any]:
        """Return the value for each role."""
        stride = case.options["stride"]
        padding = case.options["padding"]
        values = {
            "x": case.x,
            "grad": case.grad_output,
            "stride": stride,
            "padding": self._padding(padding),
            "dilation": case.options.get("dilation", 1),
        }
        if self.pools:
            height, width = as_pair(case.kernel, "size")
            sizes = {"pool_height": height, "pool_width": width} if self.style == "cs231n" else {"f": height}
            mode = "max" if "max" in self.op else dialect.average
            return values | {"size": case.kernel, "settings": sizes | {"stride": stride}, "mode": mode}
        bias = np.zeros(case.kernel.shape[:-3]) if case.bias is None else case.bias
        axes = (1, 1, 1, -1) if self.style == "deeplearning-ai" else dialect.bias_axes
        return values | {
            "kernel": order.their_kernel(case.kernel),
            "size": case.kernel.shape[-1],
            "bias": bias.reshape(axes) if bias.ndim else float(bias),
            "settings": {"stride": stride, "pad": padding},
        }

    def _padding(self, padding: Any) -> Any:
        parameter = self.parameter("padding")
        if not parameter or not self.names_padding:
            return padding
        if isinstance(parameter.default, bool) or parameter.name == "same":
            return padding == "same"
        word = padding or "valid"
        return word.upper() if "'SAME'" in self.words or str(parameter.default).isupper() else word


def _contained(array: Any, container: str) -> Any:
    if container == "tensor":
        return sys.modules["torch"].tensor(array.copy())
    return array.tolist() if container == "list" else array.copy()
