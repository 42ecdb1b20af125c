"""The title and shape over each column of the network figure, shortened where columns are narrow."""

from convscope.figures.canvas import Canvas
from convscope.figures.theme import text_width

_SHORT_TITLES = {
    "Max pool": "Max",
    "Average pool": "Avg",
    "Global average": "Mean",
    "Leaky ReLU": "Leaky",
    "Batch norm": "Norm",
}


def draw_heading(canvas: Canvas, x: float, top: float, room: float, title: str, shape: str) -> None:
    """`top` is the top of the card."""
    titles = (title, title.replace(" × ", "×"), _SHORT_TITLES.get(title, title.split()[0]))
    title = next((each for each in titles if text_width(each, 14, True) <= room), titles[-1])
    canvas.text(x, top + 20, title, 14 if text_width(title, 14, True) <= room else 11, bold=True, room=room)
    cramped = text_width(shape, 12) > room
    shape = shape.replace(" × ", "×") if cramped else shape
    canvas.text(x, top + 38, shape, 12 - cramped, canvas.theme.muted, room=room)
