"""The errors that are meant for a person to read."""

import shlex
from collections.abc import Callable, Mapping
from typing import Literal

Option = Literal["layout", "array", "table", "labels"]
"""The arguments through which a `ChoiceNeeded` can be answered."""
_MOST_LISTED = 12


class InputError(ValueError):
    """Input that cannot be used. The message names the cause."""


class ChoiceNeeded(InputError):
    """Input that can be read in several ways. Passing one key of `choices` as `option` settles it.

    The message says how to choose in a call. The window shows the `question` alone, with a button for each meaning.
    So a meaning must stand alone, and begins with “key”: if the key is a name from the user's file.
    """

    def __init__(self, question: str, option: Option, choices: Mapping[str, str]) -> None:
        super().__init__(question, option, choices)
        self.option = option
        self.choices = choices

    @property
    def question(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return f"{self.question} Pass {self._listing(lambda key: f'{self.option}={key!r}')}."

    def for_command(self, prefix: str = "") -> str:
        """Return the message for a command, whose flag is the option's name after a `prefix` such as "kernel-"."""
        return f"{self.question} Use {self._listing(lambda key: f'--{prefix}{self.option} {shlex.quote(key)}')}."

    def _listing(self, spelled: Callable[[str], str]) -> str:
        """List the choices with their meanings, each written as `spelled` gives its key."""
        ways = [f"{spelled(key)} ({meaning.removeprefix(f'“{key}”: ')})" for key, meaning in self.choices.items()]
        if len(ways) > _MOST_LISTED:
            ways[_MOST_LISTED:] = ["another"]
        return " or ".join(filter(None, (", ".join(ways[:-1]), ways[-1])))
