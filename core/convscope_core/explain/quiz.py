"""Questions to ask the room about a stage, and the verdict on a guess."""

import math
import re
from typing import Literal

from convscope_core.explain.stages import Stage
from convscope_core.explain.stepping import Position
from convscope_core.io.matrices.cells import parse_number
from convscope_core.util.arrays import shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.numbers import is_exact, number_text

Ask = Literal["cell", "size"]


def _cell(stage: Stage, position: Position, channel: int | None) -> tuple[str, float]:
    array = stage.result.array
    index = min(max(channel or 0, 0), array.shape[0] - 1)
    name = f"{stage.result.symbol}[{position.row}, {position.column}]"
    if array.shape[0] > 1:
        name += f" in channel {index}"
    return name, float(array.cell(position.row, position.column).shown[index])


def question(stage: Stage, kind: Ask, position: Position, channel: int | None) -> str:
    if kind == "size":
        return f"How many rows and columns will {stage.result.symbol} have?"
    return f"What is {_cell(stage, position, channel)[0]}?"


def verdict(stage: Stage, kind: Ask, position: Position, channel: int | None, guess: str) -> str:
    """Give the answer, and judge a guess if there is one. A value that is not round needs three right digits."""
    guess = guess.strip()
    if kind == "size":
        shape = stage.result.array.shape[1:]
        truth = f"{stage.result.symbol} is {shape_text(shape)}."
        numbers = re.findall(r"[0-9]{1,9}", guess)
        if guess and len(numbers) not in (1, 2):
            raise InputError("Give a size as one number, or as rows × columns.")
        right = bool(guess) and (int(numbers[0]), int(numbers[-1])) == shape
    else:
        name, value = _cell(stage, position, channel)
        truth = f"{name} {'=' if is_exact(value, 6) else '≈'} {number_text(value, 6)}."
        right = bool(guess) and math.isclose(parse_number(guess), value, rel_tol=1e-9 if is_exact(value) else 5e-3)
    if not guess:
        return truth
    return f"✓ Right: {truth}" if right else f"✗ Not {guess}: {truth}"
