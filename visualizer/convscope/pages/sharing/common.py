"""What the pages of the Sharing tab share."""

from PySide6.QtCore import QSizeF

from convscope.widgets.form import Form

NATURAL_SIZE = QSizeF(1120, 580)
_PAGES = {"counts": "Counts", "matrix": "Matrix"}
_PAGE_TIPS = {
    "counts": "Count the weights of a dense layer and of a convolution",
    "matrix": "See the convolution as a mostly empty matrix",
}


def add_page_switch(form: Form, key: str) -> None:
    form.heading("Sharing")
    form.segments(_PAGES, _PAGE_TIPS, lambda: key, form.session.page_wanted.emit)
