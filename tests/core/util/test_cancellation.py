"""Long work stops at the next piece once it is cancelled, or once one of its threads has raised."""

import itertools
import threading
from contextlib import suppress

import numpy as np
import pytest

from convscope_core.data.datasets import Dataset
from convscope_core.io import atomic
from convscope_core.io.loading import load
from convscope_core.io.writing import save_array
from convscope_core.kernels import command_buffer, pieces
from convscope_core.kernels.thread_pool import share
from convscope_core.nn import functional
from convscope_core.nn.evaluation import outputs
from convscope_core.nn.executor import Executor
from convscope_core.nn.functional import activate
from convscope_core.nn.graph import chain
from convscope_core.nn.network import Network
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.geometry import Axis
from convscope_core.ops.linear import Dense
from convscope_core.ops.pool import Pool
from convscope_core.training.progress import train
from convscope_core.training.settings import Settings
from convscope_core.training.trainer import Trainer
from convscope_core.util.arrays import converted
from convscope_core.util.cancellation import Cancelled, Token, checkpoint, portion, report_progress
from convscope_core.util.threads import DEFAULT_THREADS, abandonable


class Fuse(Token):
    """Counts checkpoints, and is cancelled from a given one on."""

    def __init__(self, length=np.inf):
        super().__init__()
        self.length, self.checks = length, 0

    @property
    def cancelled(self):
        self.checks += 1
        return self.checks > self.length


def test_progress_is_scaled_into_its_portion():
    token = Token()
    with token.watching(), portion(0.5, 1), portion(0, 0.5):
        report_progress(1, 2)
    assert token.progress == 0.625


def test_every_thread_stops_taking_parts_once_cancelled():
    token, both, done = Token(), threading.Barrier(2, timeout=60), []

    def work(_worker, part):
        done.append(part)
        both.wait()
        token.cancel()

    with pytest.raises(Cancelled), token.watching():
        share(work, 100, threads=2)
    assert sorted(done) == [0, 1]
    checkpoint()


@pytest.mark.parametrize(("culprit", "failure"), [(0, KeyboardInterrupt), (0, ValueError), (1, MemoryError)])
def test_a_failure_stops_the_other_thread_within_its_part(culprit, failure):
    both, never, ended = threading.Barrier(2, timeout=60), threading.Event(), []

    def work(worker, _part):
        both.wait()
        if worker == culprit:
            raise failure
        try:
            for _ in range(60_000):
                checkpoint()
                never.wait(0.001)
        except Cancelled:
            ended.append(worker)
            raise

    with pytest.raises(failure):
        share(work, 100, threads=2)
    assert ended == [1 - culprit]


def test_a_call_without_checkpoints_is_left_behind():
    token, released = Token(), threading.Event()

    def decode():
        token.cancel()
        released.wait(60)

    with pytest.raises(Cancelled), token.watching():
        abandonable(decode)
    released.set()
    assert abandonable(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        abandonable(lambda: 1 / 0)


@pytest.mark.parametrize("shape", [(3, 2000, 1500), (1, 1, 9_000_000), (3,) * 15])
def test_a_large_array_is_converted_in_parts(shape):
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[..., ::-1]
    assert np.array_equal(converted(values, np.float32), values)
    with pytest.raises(Cancelled), Fuse(2).watching():
        converted(values, np.float32)


@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.png"])
def test_a_write_that_is_cancelled_anywhere_leaves_the_old_file_and_no_draft(name, tmp_path, monkeypatch):
    monkeypatch.setattr(atomic, "PIECE_BYTES", 10_000)
    path, values = tmp_path / name, np.random.default_rng(0).integers(0, 256, (10, 10_000), np.uint8)
    path.write_text("old")
    for length in itertools.count():
        with suppress(Cancelled), Fuse(length).watching():
            save_array(path, values, to_pixels=np.asarray)
            break
        assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
    assert length > 10
    np.testing.assert_array_equal(load(path), values)


def test_a_large_array_is_read_in_pieces(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((1000, 1000)))
    with pytest.raises(Cancelled), Fuse(20).watching():
        load(tmp_path / "a.npy")


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def convolved(x, kernel, **options):
    z = functional.conv2d(x, kernel, noise(len(kernel)), **options)
    return z, *functional.conv2d_backward(x, kernel, noise(*z.shape), **options)


def pooled(size, **options):
    x = noise(2, 30, 37)
    largest, mean = functional.max_pool2d(x, size, **options), functional.avg_pool2d(x, size, **options)
    backward = (
        each(x, size, noise(*mean.shape), **options)
        for each in (functional.max_pool2d_backward, functional.avg_pool2d_backward)
    )
    return largest, mean, *backward


def trainer():
    images = np.random.default_rng(0).integers(0, 256, (40, 2, 10, 10), np.uint8)
    labels = np.arange(40) % 3
    layers = Conv(9, padding="same"), Activation(), Pool(), Conv(14), Activation("tanh"), Pool("avg", stride=(1, 1))
    network = Network((2, 10, 10), chain((*layers, Dense(11), Dense(3))))
    return Trainer(network, Dataset("", ("a", "b", "c"), images, labels, images, labels), Settings(batch_size=20))


def trained():
    learner = trainer()
    losses = [learner.step() for _ in range(3)]
    return losses, learner.parameters, outputs(learner.network, learner.parameters, learner.data.test_images)


WORK = {
    **{
        f"{taps} taps": lambda taps=taps: convolved(noise(1, 5, 300), noise(taps, 1, 1, taps), padding="same")
        for taps in (1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 14, 20, 26)
    },
    "photo": lambda: convolved(noise(1, 23, 200), noise(1, 1, 5, 5)),
    "large kernel": lambda: convolved(noise(1, 24, 150), noise(1, 1, 17, 17), padding=3, padding_mode="reflect"),
    "groups": lambda: convolved(noise(6, 12, 140, dtype=float), noise(9, 2, 3, 3), groups=3, stride=2, padding=1),
    "batch": lambda: convolved(noise(17, 3, 9, 9), noise(5, 3, 2, 2), dilation=2),
    "transposed": lambda: [functional.conv_transpose2d(noise(3, 8, 90), noise(3, 2, 4, 4), stride=2)],
    "sigmoid": lambda: [activate(Activation("sigmoid"), noise(5001))],
    "small pool": lambda: pooled(3, stride=1, padding=1),
    "large pool": lambda: pooled(9, stride=2, padding=2),
    "training": trained,
}


@pytest.mark.parametrize("most_cost", [0, 700])
@pytest.mark.parametrize("name", WORK)
def test_work_in_pieces_gives_the_same_bits_and_stops_between_them(name, most_cost, monkeypatch):
    expected = WORK[name]()
    with (whole := Fuse()).watching():
        WORK[name]()
    for module in (pieces, command_buffer):
        monkeypatch.setattr(module, "MOST_COST", most_cost)
    with (cut := Fuse()).watching():
        for values, wanted in zip(WORK[name](), expected, strict=True):
            np.testing.assert_array_equal(values, wanted)
    assert cut.checks > whole.checks or most_cost
    with pytest.raises(Cancelled), (fuse := Fuse(cut.checks // 2)).watching():
        WORK[name]()
    assert fuse.checks <= fuse.length + DEFAULT_THREADS


def test_a_wide_window_has_its_table_made_in_parts():
    axis = Axis(size=5000, taps=2500)
    assert np.array_equal(axis.table(), np.add.outer(np.arange(2501), np.arange(2500)))
    with pytest.raises(Cancelled), Fuse(2).watching():
        axis.table()


def test_no_piece_of_a_heavy_layer_is_long():
    """The calls are only listed, and the arrays are never touched."""
    network = Network(
        (3, 224, 224), chain((Conv(64, (63, 63)), Activation("tanh"), Pool("max", (60, 60), (1, 1)), Dense(2)))
    )
    parameters, costs = np.zeros(network.parameter_count, np.float32), []

    def launch(loop, *call):
        costs.extend(cost for _, cost in pieces.pieces(loop, call))

    tensors = network.split(parameters)
    executor = Executor(network, tensors, np.zeros((1, *network.input_shape, 4), np.float32), goes_back=True)
    executor.backward(executor.forward(launch), tensors, launch=launch, to_input=False)
    assert sum(costs) > 100 * pieces.MOST_COST >= 100 * max(costs)


def test_cancelled_training_reports_its_steps_and_resumes_exactly():
    straight, stopped, token, losses = trainer(), trainer(), Token(), []

    def goes_on():
        if stopped.steps == 37:
            token.cancel()
        return True

    with pytest.raises(Cancelled), token.watching():
        losses.extend(loss for report in train(stopped, goes_on) for loss in report.losses)
    assert [*losses, stopped.step()] == [straight.step() for _ in range(38)]
