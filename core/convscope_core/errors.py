"""The errors that are meant for a person to read."""

from collections.abc import Mapping
from typing import Literal


class InputError(ValueError):
    """Input that cannot be used. The message names the cause."""


class ChoiceNeeded(InputError):
    """Input that can be read in several ways. Passing one key of `choices` as `option` settles it."""

    def __init__(self, message: str, option: Literal["layout", "array"], choices: Mapping[str, str]) -> None:
        super().__init__(message)
        self.option = option
        self.choices = choices
