"""The formula of each stage of the backward pass."""

from convscope.figures.formula import Formula, Over
from convscope_core.explain.backward.stages import RouteStage
from convscope_core.explain.stages import Stage
from convscope_core.ops.geometry import Axis


def _typeset(symbol: str) -> Formula:
    derivative, _, remark = symbol.partition(" ")
    if "/" not in derivative:
        return symbol
    return Over(*derivative.split("/")), f" {remark}" if remark else ""


def _framed(symbol: str, axes: tuple[Axis, Axis]) -> Formula:
    """Say how a grid is spread out and padded before the window slides over it."""
    sides = dict.fromkeys(side for axis in axes for side in (axis.before, axis.after))
    words = ["spread"] if any(axis.spread > 1 for axis in axes) else []
    if len(sides) > 1 or min(sides) < 0:
        words.append("cropped" if max(sides) <= 0 else "padded")
    elif min(sides):
        words.append(f"padded by {min(sides)}")
    return ("(", _typeset(symbol), f" {', '.join(words)})") if words else _typeset(symbol)


def gradient_rule(stage: Stage) -> Formula | None:
    """Return a stage's formula, or None if it belongs to the forward pass."""
    source = _typeset(stage.source.symbol)
    result = _typeset(stage.result.symbol)
    axes = stage.window.axes
    partner = _typeset(stage.partner.symbol) if stage.partner else ""
    match stage.key:
        case "loss":
            return result, " = ", source, " − ", partner
        case "mask":
            return result, " = ", source, " ⊙ ", partner
        case "unpool" if isinstance(stage, RouteStage):
            if stage.forward.pool.takes_max:
                return result, " [winner] += ", source
            return result, " [window] += ", source, " / n"
        case "kernel":
            spread = ("(", partner, " spread)") if any(axis.dilation > 1 for axis in axes) else partner
            return result, " = ", _framed("X", axes), " ⊛ ", spread
        case "bias":
            return result, " = Σ ", source
        case "scatter":
            return result, " [window] += ", source, " [i, j] · K"
        case "turned":
            return result, " = ", _framed(stage.source.symbol, axes), " ⊛ K turned"
        case "weight" | "pixel":
            return result, " ≈ ", Over("L(+ε) − L(−ε)", "2ε")
        case "compare":
            return ""
    return None
