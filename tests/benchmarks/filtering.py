"""`conv2d` beside `cv2.filter2D`: float32 in and out, non-separable kernels, each library on its own layout."""

import cv2
import numpy as np

import convscope
from benchmarks.timing import row, side_by_side, table, wanted

SHAPES = {"12 MP colour": (3, 3000, 4000), "512 × 512 gray": (1, 512, 512)}


def compare(image, side, random):
    kernel = random.normal(size=(side, side)).astype(np.float32)
    interleaved = np.ascontiguousarray(image.transpose(1, 2, 0))

    def own():
        return convscope.conv2d(image, kernel, padding="same", padding_mode="reflect")

    def theirs():
        return cv2.filter2D(interleaved, -1, kernel)

    np.testing.assert_allclose(own().transpose(1, 2, 0), theirs().reshape(interleaved.shape), atol=1e-3)
    own_seconds, their_seconds = side_by_side(own, theirs)
    return f"{1e3 * own_seconds:.3g}", f"{1e3 * their_seconds:.3g}", f"{their_seconds / own_seconds:.2f}"


def main(words):
    random = np.random.default_rng(0)
    table("Filtering, milliseconds", "Image", "Kernel", "Convscope", "OpenCV", "Ratio")
    for name, shape in SHAPES.items():
        image = random.random(shape, np.float32)
        for side in (3, 5, 7, 15):
            if wanted(f"{name} kernel={side}", words):
                row(name, f"{side} × {side}", *compare(image, side, random))
