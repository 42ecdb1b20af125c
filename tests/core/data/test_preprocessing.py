import numpy as np
import pytest
from PIL import Image, ImageDraw

from convscope_core.data.datasets import bundled
from convscope_core.data.preprocessing import prepare_picture

DIGIT = (1, 28, 28)


def seven(left, top, size, paper, ink):
    image = Image.new("L", (224, 224), paper)
    ImageDraw.Draw(image).line(
        [(left, top), (left + size * 0.7, top), (left + size * 0.2, top + size)], ink, size // 12
    )
    return np.array(image)


@pytest.mark.parametrize(
    "picture",
    [
        seven(160, 10, 50, 255, 0),
        np.stack([seven(10, 100, 100, 200, 150)] * 3).astype(np.int64),
        np.kron(seven(120, 30, 80, 230, 60) * np.linspace(0.4, 1, 224), np.ones((4, 4))),
    ],
)
def test_a_digit_is_prepared_alike_however_it_was_drawn(picture):
    usual, prepared = (prepare_picture(p, DIGIT, bundled("mnist")) for p in (seven(50, 30, 160, 0, 255), picture))
    assert (prepared.shape, prepared.dtype) == (DIGIT, np.uint8)
    assert prepared.max() > 240
    assert prepared.any(axis=(0, 2)).sum() == 20
    assert np.corrcoef(usual.ravel(), prepared.ravel())[0, 1] > 0.8


@pytest.mark.parametrize("picture", [np.zeros((1, 1)), np.full((3, 50, 9), 255), np.tile(np.arange(100, 200), (80, 1))])
def test_a_blank_picture_gives_the_background(picture):
    assert not prepare_picture(picture, DIGIT, bundled("mnist")).any()


def test_other_pictures_are_centre_cropped():
    shapes = bundled("shapes")
    wide = np.pad(shapes.test_images[0], ((0, 0), (0, 0), (9, 9)))
    for examples in (shapes, None):
        assert np.array_equal(prepare_picture(wide, shapes.image_shape, examples), shapes.test_images[0])


def test_colour_does_not_give_a_shape_away():
    shapes = bundled("shapes")
    brightest = shapes.train_images.max(axis=(2, 3))
    means = [brightest[shapes.train_labels == label].mean(axis=0) for label in range(len(shapes.classes))]
    assert np.ptp(means, axis=0).max() < 10
