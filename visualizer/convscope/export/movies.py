"""A movie's frames, made one at a time so that its length costs no memory."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PySide6.QtGui import QImage

from convscope.export.formats import SCENE_SECONDS
from convscope.export.offscreen import OffscreenRenderer, Scene
from convscope_core.util.arrays import Array

FRAMES_PER_SECOND = 25
"""The frame rate, which suits a GIF: that counts in whole hundredths of a second."""
RESTING_SHARE = 0.15
LONGEST_REST = 2 * FRAMES_PER_SECOND
"""The most frames for which a scene rests at its end, so that the result can be read."""
Progress = Callable[[int, int], None]
"""A function that is told how much is done, and of how much. It raises once the export is cancelled."""


def frames(
    renderer: OffscreenRenderer, scenes: Sequence[Scene], seconds: float | None, progress: Progress
) -> Iterator[Array]:
    """Yield (H, W, 3) pixels. While nothing moves, the same array is yielded again."""
    total = max(round((seconds or SCENE_SECONDS * len(scenes)) * FRAMES_PER_SECOND), len(scenes))
    for number, scene in enumerate(scenes):
        first, end = total * number // len(scenes), total * (number + 1) // len(scenes)
        resting = min(int(RESTING_SHARE * (end - first)), LONGEST_REST)
        moving = end - first - resting if scene.moves else 1
        progress(first, total)
        renderer.set_scene(scene.trained() if scene.moves else scene)
        for index in range(end - first):
            progress(first + index, total)
            if index < moving:
                if scene.moves:
                    renderer.pose(index / max(moving - 1, 1), moving)
                pixels = _pixels(renderer.image())
            yield pixels


def _pixels(image: QImage) -> Array:
    image = image.convertToFormat(QImage.Format.Format_RGB888)
    rows = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1)
    return rows[:, : 3 * image.width()].reshape(image.height(), -1, 3).copy()
