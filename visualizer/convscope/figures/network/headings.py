"""The title and shape over each column of the network figure, shortened where columns are narrow."""

from convscope.figures.canvas import Canvas
from convscope.figures.theme import text_width


def draw_heading(
    canvas: Canvas, x: float, top: float, room: float, title: str, shape: str, short: str | None = None
) -> None:
    """Draw a heading under `top`, the card's edge. In the least room, the title gives way to `short` or one word."""
    titles = (title, title.replace(" × ", "×"), short or title.split()[0])
    title = next((each for each in titles if text_width(each, 14, True) <= room), titles[-1])
    canvas.text(x, top + 20, title, 14 if text_width(title, 14, True) <= room else 11, bold=True, room=room)
    if text_width(shape, 12) <= room:
        canvas.text(x, top + 38, shape, 12, canvas.theme.muted)
        return
    # The channels can be counted in the column itself, so they are the first to go.
    sizes = shape.split(" × ")
    shapes = ("×".join(sizes), "×".join(sizes[-2:]))
    shape = next((each for each in shapes if text_width(each, 11) <= room), shapes[-1])
    canvas.text(x, top + 38, shape, 11, canvas.theme.muted, room=room)
