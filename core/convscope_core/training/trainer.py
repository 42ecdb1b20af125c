"""Training, one batch at a time.

A batch is cut into chunks whose size depends on the batch size alone, and their gradients are added in order. So a
seed gives the same run on any number of threads.
"""

import functools
import math

import numpy as np

from convscope_core.arrays import Array, aligned_zeros
from convscope_core.limits import check_memory
from convscope_core.training import optimisers
from convscope_core.training.datasets import Dataset
from convscope_core.training.network import Network
from convscope_core.training.passes import Pass, pass_bytes
from convscope_core.training.settings import Settings
from convscope_core.workers import DEFAULT_THREADS, share

LANES = 16
"""Images in a chunk: few enough for a layer to stay in cache, and enough to fill the vector registers."""


class Trainer:
    def __init__(self, network: Network, data: Dataset, settings: Settings, threads: int = DEFAULT_THREADS) -> None:
        self.network, self.data, self.threads = network, data, threads
        self.settings = settings
        """May be replaced between steps."""
        self.parameters = network.initial_parameters(settings.seed)
        self.moments = np.zeros((2, network.parameter_count), np.float32)
        self.steps = 0
        self.images_seen = 0
        self._pass = functools.cache(lambda _worker, lanes: Pass(network, self.parameters, lanes))
        self._order = functools.lru_cache(1)(
            lambda epoch: np.random.default_rng([settings.seed, epoch]).permutation(len(data.train_labels))
        )
        self._gradients = np.empty((0, 0), np.float32)
        self._reserve(*self._cut(min(settings.batch_size, len(data.train_labels))))

    @property
    def epochs(self) -> float:
        return self.images_seen / len(self.data.train_labels)

    def step(self) -> float:
        """Learn from the next batch, and return its mean loss. An epoch's last batch may be short."""
        epoch, start = divmod(self.images_seen, len(self.data.train_labels))
        return self.learn_from(self._order(epoch)[start : start + self.settings.batch_size])

    def learn_from(self, batch: Array) -> float:
        """Take one step on these training images."""
        chunks, lanes = self._cut(len(batch))
        self._reserve(chunks, lanes)
        labels, losses = self.data.train_labels[batch], [0.0] * chunks

        def work(worker: int, chunk: int) -> None:
            run, part = self._pass(worker, lanes), slice(chunk * lanes, (chunk + 1) * lanes)
            run.load(self.data.train_images, batch[part])
            losses[chunk] = run.learn(labels[part], 1 / len(batch), self._gradient_views[chunk])

        share(work, chunks, self.threads)
        self.steps += 1
        self.images_seen += len(batch)
        settings = self.settings
        optimisers.update(
            settings.optimiser, self.parameters, self._gradients[:chunks], self.moments,
            settings.learning_rate, settings.weight_decay, self.steps,
        )  # fmt: skip
        return sum(losses) / len(batch)

    def scores(self, images: Array) -> Array:
        """Return the class scores of uint8 images, (count, classes)."""
        scores = np.empty((len(images), self.network.classes), np.float32)

        def work(worker: int, chunk: int) -> None:
            run, chosen = self._pass(worker, LANES), np.arange(chunk * LANES, min((chunk + 1) * LANES, len(images)))
            run.load(images, chosen)
            scores[chosen] = run.forward().T[: len(chosen)]

        share(work, math.ceil(len(images) / LANES), self.threads)
        return scores

    def test_accuracy(self) -> float:
        return float(np.mean(self.scores(self.data.test_images).argmax(axis=1) == self.data.test_labels))

    def _cut(self, count: int) -> tuple[int, int]:
        """Return the number of chunks and their lanes. Small batches are cut finer, to give two threads work."""
        size = self.settings.batch_size
        lanes = LANES if size > LANES else 8 if size > 8 else 4
        return math.ceil(count / lanes), lanes

    def _reserve(self, chunks: int, lanes: int) -> None:
        if chunks > len(self._gradients):
            buffers = min(self.threads, chunks) * pass_bytes(self.network, lanes)
            check_memory(buffers + (chunks + 3) * self.parameters.nbytes, "Training at this batch size")
            self._gradients = aligned_zeros((chunks, self.network.parameter_count), np.float32)
            self._gradient_views = [self.network.split(gradient) for gradient in self._gradients]
