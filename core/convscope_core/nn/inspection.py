"""What a network makes of one image and of the test set, at one step of its training."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convscope_core.data.datasets import Dataset
from convscope_core.nn.evaluation import Evaluator
from convscope_core.nn.executor import softmax
from convscope_core.nn.network import Network
from convscope_core.ops.geometry import Pair
from convscope_core.ops.op import Activation, Conv
from convscope_core.util.arrays import Array

MOST_SAMPLED = 2000
PATCHES = 8


@dataclass(frozen=True, eq=False)
class Inspection:
    """`maps` and `gradients` start with the prepared input's, so layer i has index i + 1."""

    network: Network
    parameters: Array
    image: Array
    maps: list[Array]
    probabilities: Array
    target: int
    """The class that gradients and saliency are for."""
    gradients: list[Array] | None = None
    """Of the loss, were `target` the right answer."""
    saliency: Array | None = None
    grad_cam: Array | None = None

    def contributions(self, index: int, unit: int) -> Array:
        """Return weight × input for one unit of a dense layer, in the shape of that input."""
        with np.errstate(all="ignore"):
            weights = self.network.split(self.parameters)[index][0][unit]
            return np.asarray(weights.reshape(self.maps[index].shape) * self.maps[index])


def switched_off(network: Network, parameters: Array, channels: Iterable[Pair]) -> Array:
    """Return the parameters with each (layer, channel) filter zeroed, so that its map is zero."""
    parameters = parameters.copy()
    views = network.split(parameters)
    for index, channel in channels:
        for values in views.get(index, ()):
            values[channel : channel + 1] = 0
    return parameters


def look_inside(
    evaluator: Evaluator, parameters: Array, image: Array, target: int | None, backward: bool
) -> Inspection:
    """Run a uint8 image through the network. Without a `target`, the predicted class is taken."""
    network = evaluator.network
    maps = evaluator.feature_maps(parameters, network.preparation.apply(image))
    probabilities = softmax(maps[-1].ravel().astype(np.float64))
    target = target if target is not None and 0 <= target < network.classes else int(probabilities.argmax())
    if not backward:
        return Inspection(network, parameters, image, maps, probabilities, target)
    wanted = np.arange(network.classes) == target
    of_loss, of_score = evaluator.gradients(probabilities - wanted), evaluator.gradients(wanted)
    grad_cam = None
    if convolutions := [index for index, layer in enumerate(network.layers) if isinstance(layer, Conv)]:
        # Grad-CAM weighs the last convolution's activated maps by their mean gradients.
        at = convolutions[-1] + 1
        at += at < len(network.layers) and isinstance(network.layers[at], Activation)
        with np.errstate(all="ignore"):
            grad_cam = np.maximum((of_score[at].mean(axis=(1, 2), keepdims=True) * maps[at]).sum(axis=0), 0)
    return Inspection(
        network, parameters, image, maps, probabilities, target, of_loss, np.abs(of_score[0]).max(axis=0), grad_cam
    )


@dataclass(frozen=True, eq=False)
class Assessment:
    """How the network does on the test images `tested`."""

    tested: Array
    labels: Array
    predictions: Array
    classes: int
    dead: dict[int, Array]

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


def assess(evaluator: Evaluator, parameters: Array, data: Dataset, in_full: bool = True) -> Assessment:
    """Unless `in_full`, a large test set is sampled."""
    tested = _sample(data, len(data.test_labels) if in_full else MOST_SAMPLED)
    images = data.test_images if len(tested) == len(data.test_labels) else data.test_images[tested]
    predictions = evaluator.outputs(parameters, images).argmax(axis=1)
    dead = evaluator.dead_channels(parameters, images if in_full else images[:: len(images) // 256 + 1])
    return Assessment(tested, data.test_labels[tested], predictions, evaluator.network.classes, dead)


class Patch(NamedTuple):
    image: int
    value: float
    pixels: Array


def exciting_patches(network: Network, parameters: Array, data: Dataset, index: int, channel: int) -> list[Patch]:
    """Return the receptive fields on which one channel of a layer is largest, one for each of several test images."""
    _, height, width = network.shapes[index + 1]
    tested = _sample(data, min(MOST_SAMPLED, 50_000_000 // (height * width)))
    outputs = Evaluator(network.up_to(index)).outputs(parameters, data.test_images[tested], channel)
    peaks, patches = outputs.max(axis=1), []
    for best in np.argsort(-peaks, kind="stable")[:PATCHES]:
        pixels = data.test_images[tested[best]]
        for axis, span in enumerate(network.receptive_span(index, *divmod(int(outputs[best].argmax()), width)), 1):
            if span.stop - span.start < pixels.shape[axis]:
                inside = (np.array(span) >= 0) & (np.array(span) < pixels.shape[axis])
                pixels = pixels.take(span, axis, mode="clip") * (inside[:, None] if axis == 1 else inside)
        patches.append(Patch(int(tested[best]), float(peaks[best]), pixels))
    return patches
