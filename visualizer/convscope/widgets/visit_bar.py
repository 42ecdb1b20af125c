"""The strip that says whose numbers are on screen, and leads back."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QHBoxLayout

from convscope.widgets.controls import button, label


class VisitBar(QFrame):
    """The banner over a network's layer while that is on screen, with the ways to leave it or keep it."""

    def __init__(self, go_back: Callable[[], object], keep: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.title = label(style="title")
        self.title.setMinimumWidth(100)
        self.back = button(
            "← Back", "Return to where you were, with your own work as you left it (Esc)", go_back, "primary"
        )
        row = QHBoxLayout(self)
        row.setContentsMargins(16, 5, 18, 6)
        row.setSpacing(14)
        row.addWidget(self.back)
        row.addWidget(self.title, 1)
        row.addWidget(button("Keep as my work", "Stay here, and make this an edit of your own document", keep))
        self.hide()
