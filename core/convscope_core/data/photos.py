"""The photos that come with the app."""

import functools
from typing import NamedTuple

import numpy as np

from convscope_assets import PHOTOS as FOLDER
from convscope_core.util.arrays import Array


class Photo(NamedTuple):
    """A photo's title, and its file among the assets."""

    title: str
    file_name: str


PHOTOS = {
    "camera": Photo("Camera", "camera.png"),
    "astronaut": Photo("Astronaut", "astronaut.png"),
    "coffee": Photo("Coffee", "coffee.png"),
    "cat": Photo("Cat", "chelsea.png"),
    "brick": Photo("Brick wall", "brick.png"),
    "text": Photo("Handwriting", "text.png"),
}


@functools.cache
def read_photo(name: str) -> Array:
    """Return the pixels of one of `PHOTOS`, as (C, H, W) uint8."""
    from convscope_core.io.loading import read  # The readers would slow start-up, which needs only the titles.

    pixels = read(FOLDER / PHOTOS[name].file_name).values
    return np.ascontiguousarray(pixels.reshape(-1, *pixels.shape[-2:]))
