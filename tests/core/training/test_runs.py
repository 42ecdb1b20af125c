import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal

from convscope import InputError
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.kernels.command_buffer import now
from convscope_core.nn.evaluation import ImageLoader
from convscope_core.nn.executor import Executor
from convscope_core.nn.graph import Graph, chain
from convscope_core.nn.network import Network
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.dropout import Dropout
from convscope_core.training import timeline as timelines
from convscope_core.training.run import Run
from convscope_core.training.saved_runs import distinguishing_titles
from convscope_core.training.timeline import Curve, Snapshot, Timeline
from convscope_core.util.structs import same
from networks import EVERY_KIND, project_of, small_setup, train_to

KERNEL = np.arange(9.0).reshape(1, 3, 3) / 8


def snapshot(step):
    return Snapshot(step, step, np.zeros(10, np.float32), np.zeros((2, 10), np.float32))


@pytest.mark.parametrize("room", [3, 40, 10_000])
def test_snapshots_stay_bounded_over_millions_of_steps(room, monkeypatch):
    monkeypatch.setattr(timelines, "SNAPSHOT_BYTES", room * 121)
    timeline = Timeline(snapshot(0))
    for step in (*range(1, 256), *range(256, 2**14, 128), *range(2**14, 2**23 + 1, 2**14)):
        timeline.extend(snapshot(step), [1.0])
        assert len(timeline.snapshots) <= min(room, 400)
    steps = [each.step for each in timeline.snapshots]
    assert (steps[0], steps[-1]) == (0, 2**23)
    assert room < 400 or steps[:33] == list(range(33))


def test_a_long_curve_stays_bounded_and_true(monkeypatch):
    monkeypatch.setattr(timelines, "MOST_POINTS", 64)
    curve = Curve()
    for step in range(1, 100_000):
        curve.add(step, 2 + step % 2)
    steps, values = curve.array().T
    assert len(steps) <= 128
    assert (steps[0], steps[-1] > 98_000) == (1, True)
    assert_allclose(values[-20:], 2.5, atol=0.01)


@pytest.mark.parametrize("optimiser", ["adam", "sgd"])
@pytest.mark.parametrize("threads", [(1, 2), (3, 1)])
def test_a_saved_run_resumes_exactly(optimiser, threads, tmp_path):
    setup = small_setup(optimiser=optimiser, shift=2, weight_decay=0.01).with_fixed(0, 1, KERNEL, 0.5)
    save_project(tmp_path / "run.convscope", project_of(setup, 4, threads[0]))
    opened = open_project(tmp_path / "run.convscope")
    resumed = Run(opened.document.network, opened.run)
    train_to(resumed, opened.document.network, 11, threads[1])
    assert same(resumed.timeline.saved(), project_of(setup, 11).run.timeline)
    weights, bias = resumed.network.split(resumed.timeline.head.parameters)[0].values()
    assert_array_equal(np.append(weights[1], bias[1]), np.append(KERNEL, 0.5))


def test_a_rewound_run_takes_the_same_steps_again():
    setup = small_setup(shift=1)
    run = Run(setup)
    train_to(run, setup, 9)
    before = run.timeline.saved()
    run.timeline.show(4)
    run.timeline.forget_future()
    assert (run.timeline.head.step, len(run.timeline.loss.points)) == (4, 4)
    train_to(run, setup, 9)
    assert same(run.timeline.saved(), before)


def test_divergence_stops_the_run_one_step_after_finite_weights():
    setup = small_setup((Conv(4), Conv(4)), optimiser="sgd", learning_rate=1e4)
    run = Run(setup)
    report = train_to(run, setup, 200)
    good, last = run.timeline.snapshots[-2:]
    assert report.fault.startswith(f"The loss is not finite at step {last.step + 1}: ")
    assert good.step == last.step - 1
    assert np.isfinite(good.parameters).all()
    assert np.isfinite(run.timeline.loss.array()).all()


@pytest.mark.parametrize(("value", "blamed"), [(np.nan, "weights of layer 2"), (3e38, "outputs of layer 2")])
def test_a_fault_names_the_first_layer_to_overflow(value, blamed):
    setup = small_setup((Conv(4), Conv(4), Conv(2)))
    run = Run(setup)
    run.network.split(run.timeline.head.parameters)[1]["weight"][...] = value
    assert f"the {blamed}, Conv 3 × 3" in train_to(run, setup, 3).fault


@pytest.mark.parametrize("shift", [(0, 0), (1, -2), (-3, 1), (1_000_000, -1_000_000)])
def test_a_shift_moves_the_image_and_never_wraps_it(shift):
    image = np.zeros((1, 1, 9, 9), np.uint8)
    image[0, 0, 4, 4] = 255
    loader = ImageLoader(Network((1, 9, 9), ()), 1)
    loader.load(now, image, np.array([[0, *shift]]))
    moved = (np.argwhere(loader.x[0, 0, ..., 0]) - 4).tolist()
    assert moved == ([list(shift)] if shift[0] < 9 else [])


def test_shifts_change_what_is_learned():
    assert not same(project_of(small_setup(shift=1), 1).run.timeline, project_of(small_setup(), 1).run.timeline)


@pytest.mark.parametrize("rate", [0, 0.25, 0.75])
def test_dropout_drops_its_share_keeps_the_mean_and_rests_outside_training(rate):
    executor = Executor(Graph((4, 32, 32), chain([Dropout(rate)])), {}, np.ones((1, 4, 32, 32, 16), np.float32))
    first, second = (executor.forward(now, np.array([key])).copy() for key in (1, 2))
    assert (first == 0).mean() == pytest.approx(rate, abs=0.01)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(rate**2, abs=0.01)
    assert_allclose(first[first != 0], 1 / (1 - rate), rtol=1e-6)
    assert (executor.forward() == 1).all()


def test_a_frozen_filter_outlasts_edits_to_later_layers_only():
    setup = small_setup().with_fixed(0, 1, KERNEL)
    assert setup.with_body((*EVERY_KIND[:2], Activation())).fixed == setup.fixed
    assert setup.with_body((Conv(5), *EVERY_KIND[1:])).fixed == ()
    with pytest.raises(InputError, match="5 × 5, which does not fit"):
        setup.with_fixed(0, 0, np.ones((1, 5, 5)))


def test_runs_are_named_by_what_sets_them_apart():
    setup = small_setup()
    other = replace(setup, settings=replace(setup.settings, learning_rate=0.1, seed=4))
    assert distinguishing_titles([setup, other]) == ["rate 0.003, seed 0", "rate 0.1, seed 4"]
