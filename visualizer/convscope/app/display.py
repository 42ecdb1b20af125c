"""Whether a window can be opened at all. Without a display, Qt would abort with no word of why."""

import os
import sys

from convscope_core.util.errors import InputError


def require_display(otherwise: str = "") -> None:
    """Raise an InputError if there is no display. `otherwise` is added to its message."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise InputError(f"There is no display to open the window on.{otherwise}")
