"""How a network does on the test set, and the test images that excite one of its channels most."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convscope_core.data.datasets import Dataset
from convscope_core.nn.evaluation import dead_channels, outputs
from convscope_core.nn.network import Network
from convscope_core.nn.receptive_fields import receptive_span
from convscope_core.util.arrays import Array

MOST_SAMPLED = 2000
PATCHES = 8


@dataclass(frozen=True, eq=False)
class Assessment:
    """How the network does on the test images `tested`."""

    tested: Array
    labels: Array
    predictions: Array
    classes: int
    dead: dict[int, Array]
    """A mask of the dead channels, by layer."""

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.labels == self.predictions))

    def confusion(self) -> Array:
        """Return counts, with a row for each true class and a column for each predicted one."""
        counts = np.bincount(self.labels * self.classes + self.predictions, minlength=self.classes**2)
        return counts.reshape(self.classes, self.classes)

    def images_in(self, true: int, predicted: int) -> Array:
        return np.asarray(self.tested[(self.labels == true) & (self.predictions == predicted)])


def _sample(data: Dataset, most: int) -> Array:
    count = len(data.test_labels)
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).permutation(count)[:most])


def assess(network: Network, parameters: Array, data: Dataset, in_full: bool = True) -> Assessment:
    """Test a network on one thread, leaving the others to training. Unless `in_full`, a large test set is sampled."""
    tested = _sample(data, len(data.test_labels) if in_full else MOST_SAMPLED)
    images = data.test_images if len(tested) == len(data.test_labels) else data.test_images[tested]
    predictions = outputs(network, parameters, images, threads=1).argmax(axis=1)
    dead = dead_channels(network, parameters, images if in_full else images[:: len(images) // 256 + 1])
    return Assessment(tested, data.test_labels[tested], predictions, network.classes, dead)


class Patch(NamedTuple):
    """The part of a test image that one cell sees, and that cell's value."""

    image: int
    value: float
    pixels: Array


def _cut_out(pixels: Array, spans: Iterable[range]) -> Array:
    """Return some rows and columns of an image, with zeros beyond its edges. A span as long as the image takes all."""
    for axis, span in enumerate(spans, 1):
        if span.stop - span.start < pixels.shape[axis]:
            inside = (np.array(span) >= 0) & (np.array(span) < pixels.shape[axis])
            pixels = np.where(inside[:, None] if axis == 1 else inside, pixels.take(span, axis, mode="clip"), 0)
    return pixels


def exciting_patches(network: Network, parameters: Array, data: Dataset, index: int, channel: int) -> list[Patch]:
    """Return the receptive fields on which one channel of a layer is largest, one for each of several test images."""
    _, height, width = network.shape(index)
    tested = _sample(data, min(MOST_SAMPLED, 50_000_000 // (height * width)))
    maps = outputs(network.up_to(index), parameters, data.test_images[tested], channel=channel)
    peaks = maps.max(axis=1)
    patches = []
    for best in np.argsort(-peaks, kind="stable")[:PATCHES]:
        spans = receptive_span(network, index, *divmod(int(maps[best].argmax()), width))
        pixels = _cut_out(data.test_images[tested[best]], spans)
        patches.append(Patch(int(tested[best]), float(peaks[best]), pixels))
    return patches
