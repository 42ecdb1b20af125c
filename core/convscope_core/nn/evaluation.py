"""Running a network without training it: over many images for their scores, or over one for all that it made of it."""

import math

import numpy as np

from convscope_core.kernels.command_buffer import CommandBuffer, now
from convscope_core.nn.executor import LANES, Pass
from convscope_core.nn.network import Network
from convscope_core.ops.op import Activation
from convscope_core.util.arrays import Array
from convscope_core.util.caching import cached_property
from convscope_core.util.threads import DEFAULT_THREADS, share


class Evaluator:
    """Use one from one thread at a time."""

    def __init__(self, network: Network, threads: int = DEFAULT_THREADS) -> None:
        self.network, self._threads = network, threads
        self._parameters = np.zeros(network.parameter_count, np.float32)
        self._tapes: dict[int, tuple[CommandBuffer, Array, list[Array]]] = {}

    def _record(self, keeps_maps: bool = False) -> tuple[CommandBuffer, Array, list[Array]]:
        """Return a tape, with the images that it reads and the maps that it writes."""
        tape, run = CommandBuffer(np.float32), Pass(self.network, self._parameters, LANES, keeps_maps)
        images = np.zeros((LANES, *self.network.input_shape), np.uint8)
        run.load(tape, images, np.arange(LANES)[:, None] * (1, 0, 0))
        return tape, images, run.forward(tape)

    def outputs(self, parameters: Array, images: Array, channel: int | None = None) -> Array:
        """Return the last layer's output, or one channel of it, for each uint8 image: (count, values)."""
        self._parameters[:] = parameters[: len(self._parameters)]
        shape = self.network.shapes[-1]
        outputs = np.empty((len(images), math.prod(shape if channel is None else shape[1:])), np.float32)

        def work(worker: int, chunk: int) -> None:
            if worker not in self._tapes:
                self._tapes[worker] = self._record()
            (tape, inputs, (*_, made)), part = self._tapes[worker], slice(chunk * LANES, (chunk + 1) * LANES)
            count = len(outputs[part])
            inputs[:count] = images[part]
            tape.replay()
            outputs[part] = (made if channel is None else made[channel]).reshape(-1, LANES).T[:count]

        share(work, math.ceil(len(images) / LANES), self._threads)
        return outputs

    def accuracy(self, parameters: Array, images: Array, labels: Array) -> float:
        return float(np.mean(self.outputs(parameters, images).argmax(axis=1) == labels))

    def dead_channels(self, parameters: Array, images: Array) -> dict[int, Array]:
        """For each ReLU, say which of its channels are zero on every one of these images."""
        self._parameters[:] = parameters
        layers, shapes = self.network.layers, self.network.shapes[1:]
        dead = {
            i: np.ones(shapes[i][0], bool)
            for i, layer in enumerate(layers)
            if isinstance(layer, Activation) and layer.kind == "relu"
        }
        tape, inputs, maps = self._mapping_tape
        for start in range(0, len(images), LANES):
            if not any(map(np.any, dead.values())):
                break
            inputs[:] = images.take(range(start, start + LANES), axis=0, mode="clip")
            tape.replay()
            for index, channels in dead.items():
                channels[channels] = ~maps[index + 1][channels].any(axis=(1, 2, 3))
        return dead

    @cached_property
    def _mapping_tape(self) -> tuple[CommandBuffer, Array, list[Array]]:
        return self._record(keeps_maps=True)

    @cached_property
    def _single(self) -> Pass:
        return Pass(self.network, self._parameters, 1, keeps_maps=True)

    def feature_maps(self, parameters: Array, prepared: Array) -> list[Array]:
        """Return a prepared image (C, H, W), then each layer's output."""
        self._parameters[:] = parameters
        self._single.x[..., 0] = prepared
        return [values[..., 0].copy() for values in self._single.forward(now)]

    def gradients(self, grad_scores: Array) -> list[Array]:
        """Carry a gradient at the scores back to each of the maps that `feature_maps` last returned."""
        gradient = np.array(grad_scores, np.float32).reshape(*self.network.shapes[-1], 1)
        gradients = [gradient[..., 0].copy()]
        for runner in reversed(self._single.runners.values()):
            gradient = runner.backward(now, gradient)
            gradients.append(gradient[..., 0].copy())
        return gradients[::-1]
