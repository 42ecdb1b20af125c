"""Running a network over many images, several side by side on each thread."""

import functools
import math

import numpy as np

from convscope_core.kernels import moves
from convscope_core.kernels.command_buffer import CommandBuffer, Launcher
from convscope_core.kernels.thread_pool import share
from convscope_core.nn.executor import Executor
from convscope_core.nn.network import Network
from convscope_core.ops.activation import Activation
from convscope_core.util.arrays import Array, aligned_zeros, converted
from convscope_core.util.limits import MAX_ARRAY_BYTES, check_memory
from convscope_core.util.threads import DEFAULT_THREADS

LANES = 16
"""Images in a chunk: few enough for a layer to stay in cache, and enough to fill the vector registers."""
FEW_IMAGES = 4


def forward_bytes(network: Network, lanes: int) -> int:
    """Return the size of an output and a packed copy for each node."""
    return 2 * 4 * lanes * network.cell_count


class ImageLoader:
    """Normalises uint8 images into `x`, a stack of one volume with an image in each lane."""

    def __init__(self, network: Network, lanes: int) -> None:
        self.x = aligned_zeros((1, *network.input_shape, lanes), np.float32)
        self._by_image = aligned_zeros((lanes, math.prod(network.input_shape)), np.float32)
        self._factors = network.normalization.factors(network.input_shape[0]).astype(np.float32)

    def load(self, launch: Launcher, images: Array, chosen: Array) -> None:
        """`chosen` gives each lane's image, and its shift down and across."""
        launch(moves.assemble, images, chosen, self._factors, self._by_image)
        launch(moves.transpose, self._by_image, self.x.reshape(-1, len(chosen)))


class _Recording:
    """A forward pass over one chunk of images, which are pixels if they are uint8 and else are normalised already."""

    def __init__(self, network: Network, parameters: Array, like: Array, lanes: int, keeps_values: bool) -> None:
        check_memory(forward_bytes(network, lanes), "Running this network")
        self._commands = CommandBuffer(np.float32)
        loader = ImageLoader(network, lanes)
        if like.dtype == np.uint8:
            self._images = np.zeros((lanes, *network.input_shape), np.uint8)
            loader.load(self._commands, self._images, np.arange(lanes)[:, None] * (1, 0, 0))
        else:
            self._images = np.moveaxis(loader.x[0], -1, 0)
        self._executor = Executor(network, network.split(parameters), loader.x, keeps_values=keeps_values)
        self._executor.forward(self._commands)

    def run(self, images: Array) -> dict[int, Array]:
        """Return the values as (channels, rows, columns, images). The next run overwrites them."""
        self._images[: len(images)] = images
        self._commands.replay()
        return {node: stack[0, ..., : len(images)] for node, stack in self._executor.values.items()}


def _lanes_for(network: Network, threads: int) -> int:
    return LANES if threads * forward_bytes(network, LANES) < MAX_ARRAY_BYTES / 4 else 1


def outputs(
    network: Network, parameters: Array, images: Array, *, channel: int | None = None, threads: int = DEFAULT_THREADS
) -> Array:
    """Return the output, or one channel of it, for each image: (images, values). Only uint8 images are normalised."""
    part = slice(None) if channel is None else slice(channel, channel + 1)
    channels, height, width = network.output_shape
    results = np.empty((len(images), len(range(channels)[part]) * height * width), np.float32)
    if len(images) <= FEW_IMAGES and images.dtype != np.uint8:
        # The threads share each layer instead.
        check_memory(len(images) * forward_bytes(network, 1), "Running this network")
        executor = Executor(network, network.split(parameters), converted(images, np.float32)[..., None])
        return executor.forward()[:, part].reshape(results.shape)
    lanes = _lanes_for(network, threads)

    @functools.cache
    def recording(_worker: int) -> _Recording:
        return _Recording(network, parameters, images, lanes, keeps_values=False)

    def work(worker: int, chunk: int) -> None:
        own = slice(chunk * lanes, (chunk + 1) * lanes)
        made = recording(worker).run(images[own])[network.output][part]
        results[own] = made.reshape(results.shape[1], -1).T

    share(work, math.ceil(len(images) / lanes), threads)
    return results


def accuracy(
    network: Network, parameters: Array, images: Array, labels: Array, threads: int = DEFAULT_THREADS
) -> float:
    return float(np.mean(outputs(network, parameters, images, threads=threads).argmax(axis=1) == labels))


def dead_channels(network: Network, parameters: Array, images: Array) -> dict[int, Array]:
    """For each ReLU, say which of its channels are zero on every one of these images."""
    relus = [index for index, op in enumerate(network.layers) if isinstance(op, Activation) and op.kind == "relu"]
    dead = {index: np.ones(network.shape(index)[0], bool) for index in relus}
    if not relus:
        return dead
    lanes = _lanes_for(network, 1)
    recording = _Recording(network.up_to(relus[-1]), parameters, images, lanes, keeps_values=True)
    for start in range(0, len(images), lanes):
        values = recording.run(images[start : start + lanes])
        for index, channels in dead.items():
            channels[channels] = ~values[index][channels].any(axis=(1, 2, 3))
        if not any(map(np.any, dead.values())):
            break
    return dead
