"""A network that is exported as a PyTorch program scores images, and learns, as it does in the engine."""

import random
import runpy

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from convscope import InputError
from convscope_core.formats.codegen.torch_script import save_torch_script
from convscope_core.formats.onnx.importing import import_model
from convscope_core.kernels.activation_table import ACTIVATION_TITLES
from convscope_core.nn.architectures import preset_body
from convscope_core.nn.evaluation import outputs
from convscope_core.nn.graph import chain
from convscope_core.nn.model import Model
from convscope_core.nn.network import Network
from convscope_core.nn.normalization import Normalization
from convscope_core.nn.preset_names import PRESETS
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.dropout import Dropout
from convscope_core.ops.linear import Dense, Flatten
from convscope_core.ops.pool import GlobalPool, Pool
from convscope_core.training.settings import Settings
from convscope_core.training.trainer import Trainer
from every_op import EXAMPLES, SHAPE, alone, random_graph
from networks import EVERY_KIND, small_data
from onnx_models import CHAINS, CONV, runtime, save_chain, weights
from strategies import MODES, pairs

PADDINGS = st.sampled_from(["valid", "same", "same-tf", "full"]) | st.tuples(pairs(0, 3), pairs(0, 3))
CONVS = st.builds(
    Conv,
    st.sampled_from([2, 4]),
    pairs(1, 4),
    pairs(1, 3),
    PADDINGS,
    pairs(1, 2),
    st.integers(1, 2),
    st.sampled_from(MODES),
    st.booleans(),
)
POOLS = st.builds(
    Pool,
    st.sampled_from(["max", "avg"]),
    pairs(1, 4),
    st.none() | pairs(1, 3),
    PADDINGS,
    st.just((1, 1)) | pairs(1, 2),
    st.booleans(),
    st.booleans(),
)
LAYERS = st.one_of(
    CONVS,
    POOLS,
    st.builds(Activation, st.sampled_from(list(ACTIVATION_TITLES)), st.sampled_from([0.01, 0.3])),
    st.sampled_from([GlobalPool(), Dropout(), Flatten(), Dense(4)]),
)
OPENED = CHAINS | {"log softmax": ([1, 3, 8, 8], [CONV, ("Flatten", [], {}), ("LogSoftmax", [], {})])}


def exported(folder, model, normalization):
    """Run a model's program, and return its names."""
    save_torch_script(folder / "net.py", model, normalization, ("a", "b", "c"))
    return runpy.run_path(folder / "net.py")


def assert_same_scores(folder, network):
    parameters = network.initial_parameters(0) + weights(network.parameter_count) / 8
    program = exported(folder, Model.of("m", network, parameters), network.normalization)
    images = np.random.default_rng(0).integers(0, 256, (3, *network.input_shape), np.uint8)
    expected = outputs(network, parameters, images)
    scores = program["model"](program["prepare"](torch.from_numpy(images))).detach().numpy()
    assert_allclose(scores, expected, atol=1e-4 * abs(expected).max(), strict=True)


def assert_same_scores_if_it_fits(folder, shape, layers):
    try:
        network = Network(shape, chain(tuple(layers)))
    except InputError:
        assume(False)
    assert_same_scores(folder, network)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset(name, tmp_path):
    assert_same_scores(tmp_path, Network((1, 28, 28), chain((*preset_body(name), Dense(10)))))


@pytest.mark.parametrize(
    "normalization",
    [Normalization(), Normalization(255), Normalization(2, (1,)), Normalization(1, (0.4, 0.5, 0.6), (0.2, 0.3, 0.1))],
)
def test_every_kind_of_layer_and_preparation(normalization, tmp_path):
    assert_same_scores(tmp_path, Network((3, 12, 10), chain((*EVERY_KIND, Dense(3))), normalization))


@settings(max_examples=400)
@given(CONVS | POOLS, pairs(1, 9))
def test_any_sliding_layer(tmp_path_factory, layer, plane):
    assert_same_scores_if_it_fits(tmp_path_factory.mktemp("script"), (2, *plane), [layer])


@settings(max_examples=150)
@given(st.lists(LAYERS, min_size=1, max_size=5))
def test_any_network(tmp_path_factory, layers):
    assert_same_scores_if_it_fits(tmp_path_factory.mktemp("script"), (2, 11, 12), layers)


def test_a_pooling_window_that_ceil_mode_drops_stays_dropped(tmp_path):
    pool = Pool("max", (1, 2), (1, 1), ((0, 0), (0, 2)), ceil_mode=True)
    assert_same_scores(tmp_path, Network((2, 1, 1), chain((pool,))))


@pytest.mark.parametrize(("mode", "most"), [("reflect", 2), ("circular", 3)])
def test_padding_that_is_too_wide_for_pytorch_is_written_another_way(mode, most, tmp_path):
    for cells in (most, most + 1):
        conv = Conv(2, padding=((0, cells), (0, 0)), padding_mode=mode)
        assert_same_scores(tmp_path, Network((1, 3, 5), chain((conv,))))
        assert ("nn.Sequential" in (tmp_path / "net.py").read_text()) == (cells == most)


@pytest.mark.parametrize("op", EXAMPLES, ids=lambda op: op.title)
def test_each_op(op, tmp_path):
    assert_same_scores(tmp_path, Network(SHAPE, alone(op).nodes))


@pytest.mark.parametrize("seed", range(150))
def test_random_branching_graphs(seed, tmp_path):
    assert_same_scores(tmp_path, Network(SHAPE, random_graph(random.Random(seed), 6 + seed % 7).nodes))


@pytest.mark.parametrize("name", OPENED)
def test_an_opened_model(name, tmp_path):
    path = save_chain(tmp_path / "in.onnx", *OPENED[name])
    model, notes = import_model(path)
    images = weights(2, *model.input_shape) * 9
    laid_out = (np.moveaxis(images, 1, -1) if model.channels_last else images).reshape(2, *model.file_shape)
    scores = exported(tmp_path, model, notes.normalization)["model"](torch.from_numpy(images)).detach().numpy()
    assert_allclose(scores[:, model.output_places], runtime(path, laid_out), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("decay", [0, 0.05])
@pytest.mark.parametrize(("optimiser", "rate"), [("sgd", 0.05), ("adam", 0.003)])
@pytest.mark.parametrize(
    "layers",
    [(*preset_body("mini"), Dense(3)), (*(layer for layer in EVERY_KIND if not isinstance(layer, Dropout)), Dense(3))],
    ids=["mini", "every kind"],
)
def test_training_takes_pytorchs_steps(layers, optimiser, rate, decay, tmp_path):
    data = small_data(channels=2)
    network = Network(data.image_shape, chain(layers))
    trainer = Trainer(network, data, Settings(optimiser, rate, batch_size=20, weight_decay=decay))
    program = exported(tmp_path, Model.of("m", network, trainer.parameters), network.normalization)
    model = program["model"]
    kind, options = (torch.optim.SGD, {"momentum": 0.9}) if optimiser == "sgd" else (torch.optim.Adam, {})
    oracle = kind(model.parameters(), rate, weight_decay=decay, **options)
    # Two epochs, each of which ends in a short batch.
    for _ in range(6):
        batch = trainer.next_batch()
        scores = model(program["prepare"](torch.from_numpy(data.train_images[batch])))
        loss = torch.nn.functional.cross_entropy(scores, torch.from_numpy(data.train_labels[batch]))
        oracle.zero_grad()
        loss.backward()
        oracle.step()
        assert trainer.step() == pytest.approx(loss.item(), rel=1e-4)
    assert_allclose(trainer.parameters, torch.nn.utils.parameters_to_vector(model.parameters()).detach(), atol=2e-5)
