"""Training, one batch at a time.

A batch is cut into chunks whose size depends on the batch size alone, and their gradients are added in order. All
that is random follows from the seed and the step. So a seed gives the same run on any number of threads, and a run
that is resumed goes on exactly as it would have.
"""

import math

import numpy as np

from convscope_core.data.datasets import Dataset
from convscope_core.kernels import pointwise
from convscope_core.kernels.command_buffer import CommandBuffer
from convscope_core.kernels.thread_pool import share
from convscope_core.nn.evaluation import LANES, ImageLoader
from convscope_core.nn.executor import Executor
from convscope_core.nn.network import Network
from convscope_core.ops.dropout import Dropout
from convscope_core.training import optimisers
from convscope_core.training.settings import Settings
from convscope_core.training.timeline import Snapshot
from convscope_core.util.arrays import Array, aligned_zeros, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory
from convscope_core.util.threads import DEFAULT_THREADS


def _pass_bytes(network: Network, lanes: int) -> int:
    """Return the size of an output, a gradient and a packed copy for each node."""
    return 3 * 4 * lanes * network.cell_count


class _Worker:
    """One thread's buffers, which all of its chunks pass through."""

    def __init__(self, network: Network, parameters: Array, lanes: int) -> None:
        self.loader = ImageLoader(network, lanes)
        self.executor = Executor(network, network.split(parameters), self.loader.x, goes_back=True)
        self.grad_scores = aligned_zeros(self.executor.output.shape, np.float32)


class _Batch:
    """The arrays that a step reads and writes at one batch size, and a recording for each thread and chunk."""

    def __init__(self, network: Network, data: Dataset, parameters: Array, size: int, threads: int) -> None:
        self._network = network
        self._images = data.train_images
        self._parameters = parameters
        self.size = size
        # Small batches are cut finer, to give two threads work.
        self.lanes = LANES if size > LANES else 8 if size > 8 else 4
        chunks = math.ceil(size / self.lanes)
        buffers = min(threads, chunks) * _pass_bytes(network, self.lanes)
        check_memory(buffers + (chunks + 3) * parameters.nbytes, "Training at this batch size")
        self.chosen = np.zeros((chunks * self.lanes, 3), np.int64)
        """Each lane's image, and its shift down and across."""
        self.labels = np.zeros(chunks * self.lanes, np.int64)
        """Each lane's label, which is negative if the lane is unused."""
        self.weight = np.zeros(1, np.float32)
        """The factor of every image's gradient."""
        self.dropout_keys = np.zeros(chunks, np.int64)
        self.losses = np.zeros(chunks, np.float32)
        self.gradients = aligned_zeros((chunks, network.parameter_count), np.float32)
        self._workers: dict[int, _Worker] = {}
        self._recordings: dict[tuple[int, int], CommandBuffer] = {}

    def learn(self, worker: int, chunk: int) -> None:
        """Fill one chunk's loss and gradients."""
        if (worker, chunk) not in self._recordings:
            if worker not in self._workers:
                self._workers[worker] = _Worker(self._network, self._parameters, self.lanes)
            self._recordings[worker, chunk] = self._record(self._workers[worker], chunk)
        self._recordings[worker, chunk].replay()

    def _record(self, worker: _Worker, chunk: int) -> CommandBuffer:
        launch = CommandBuffer(np.float32)
        lanes = slice(chunk * self.lanes, (chunk + 1) * self.lanes)
        own = slice(chunk, chunk + 1)
        worker.loader.load(launch, self._images, self.chosen[lanes])
        scores = worker.executor.forward(launch, self.dropout_keys[own]).reshape(-1, self.lanes)
        grad_scores = worker.grad_scores.reshape(scores.shape)
        launch(pointwise.softmax_cross_entropy, scores, self.labels[lanes], self.weight, grad_scores, self.losses[own])
        gradients = self._network.split(self.gradients[chunk])
        worker.executor.backward(worker.grad_scores, gradients, launch=launch, to_input=False)
        return launch


class Trainer:
    """A network's parameters and its optimiser's moments, and the step that moves them."""

    def __init__(self, network: Network, data: Dataset, settings: Settings, threads: int = DEFAULT_THREADS) -> None:
        if network.input_shape != data.image_shape or network.classes < len(data.classes):
            raise InputError(
                f"This network takes {shape_text(network.input_shape)} images into {network.classes} classes, but "
                f"{data.title} has {shape_text(data.image_shape)} images in {len(data.classes)}."
            )
        check_memory(8 * 4 * network.parameter_count, "Training this network")
        self.network = network
        self.data = data
        self.threads = threads
        self._has_dropout = any(isinstance(op, Dropout) for op in network.layers)
        self.settings = settings
        """The settings, which may be replaced between steps."""
        self.parameters = network.initial_parameters(settings.seed)
        self.moments = np.zeros((2, network.parameter_count), np.float32)
        self.frozen = np.zeros(0, np.int64)
        """The indices of the parameters that do not learn."""
        self.steps = 0
        self.images_seen = 0
        self._order = np.zeros(0, np.int64)
        """The order of the images in one epoch."""
        self._order_seed: tuple[int, ...] = ()
        self._batch = _Batch(network, data, self.parameters, self._batch_size, threads)

    @property
    def _batch_size(self) -> int:
        return min(self.settings.batch_size, len(self.data.train_labels))

    @property
    def epochs(self) -> float:
        return self.images_seen / len(self.data.train_labels)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.steps, self.images_seen, self.parameters.copy(), self.moments.copy())

    def restore(self, snapshot: Snapshot) -> None:
        self.steps = snapshot.step
        self.images_seen = snapshot.images_seen
        self.parameters[:] = snapshot.parameters
        self.moments[:] = snapshot.moments

    def step(self) -> float:
        """Learn from the next batch, and return its mean loss."""
        return self.learn_from(self.next_batch())

    def next_batch(self) -> Array:
        """Return the indices of the next images. An epoch's last batch may be short."""
        epoch, start = divmod(self.images_seen, len(self.data.train_labels))
        seed = (self.settings.seed, 0, epoch)
        if seed != self._order_seed:
            self._order = np.random.default_rng(seed).permutation(len(self.data.train_labels))
            self._order_seed = seed
        return self._order[start : start + self.settings.batch_size]

    def learn_from(self, images: Array) -> float:
        """Take one step on the training images with these indices, at most a batch of them."""
        settings = self.settings
        count = len(images)
        if self._batch.size != self._batch_size:
            self._batch = _Batch(self.network, self.data, self.parameters, self._batch_size, self.threads)
        batch = self._batch
        batch.chosen[:count, 0] = images
        batch.labels[:count] = self.data.train_labels[images]
        # Spare lanes repeat an image, so that what they compute never depends on an earlier step.
        batch.chosen[count:, 0] = images[0]
        batch.labels[count:] = -1
        batch.chosen[:, 1:] = 0
        batch.weight[0] = 1 / count
        if settings.shift or self._has_dropout:
            random = np.random.default_rng((settings.seed, 1, self.steps))
            batch.dropout_keys[:] = random.integers(2**32, size=len(batch.dropout_keys))
            batch.chosen[:count, 1:] = random.integers(-settings.shift, settings.shift + 1, (count, 2))

        chunks = math.ceil(count / batch.lanes)
        share(batch.learn, chunks, self.threads)
        self.steps += 1
        self.images_seen += count
        kept = self.parameters[self.frozen]
        optimisers.update(
            settings.optimiser,
            self.parameters,
            parts=batch.gradients[:chunks],
            moments=self.moments,
            rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            step=self.steps,
        )
        self.parameters[self.frozen] = kept
        return float(sum(batch.losses[:chunks].tolist())) / count
