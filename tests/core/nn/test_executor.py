import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import oracles
from convscope_core.kernels.command_buffer import CommandBuffer, now
from convscope_core.kernels.pointwise import softmax_cross_entropy
from convscope_core.nn.evaluation import Evaluator
from convscope_core.nn.executor import Chunk, Pass, softmax
from convscope_core.nn.network import Network, preset_layers
from convscope_core.ops.op import Activation, Conv, Dense, Dropout, GlobalPool, Pool
from oracles import finite_differences, noise

NETWORKS = {
    "dense": (Dense(7), Activation("tanh"), Dense(3)),
    "relu and max": (Conv(3, padding="same"), Activation(), Pool(), Conv(2, (2, 3)), Activation(), Dense(3)),
    "every option": (
        Conv(4, (1, 1)),
        Activation("leaky_relu", 0.2),
        Conv(6, (2, 3), (2, 1), ((1, 0), (2, 1)), (1, 2), 2, "reflect"),
        Activation("sigmoid"),
        Pool("avg", (3, 2), (2, 2), ((1, 1), (0, 0)), ceil_mode=True, count_include_pad=False),
        Dense(3),
    ),
    "no weights at first": (Activation("tanh"), Pool("max", stride=(1, 2)), Conv(2), Conv(3, (1, 1)), Dense(3)),
    "activations in a row": (Conv(2), Activation("sigmoid"), Activation("tanh"), Dense(3)),
    "dropout, global average": (Conv(5), Activation("tanh"), Dropout(0.4), Activation(), GlobalPool(), Dense(3)),
}


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("lanes", "recorded"), [(4, False), (16, True)])
def test_a_whole_network_against_finite_differences(name, lanes, recorded):
    network = Network((2, 6, 9), NETWORKS[name])
    parameters, gradient = noise(network.parameter_count) / 3, np.full(network.parameter_count, np.nan)
    run, x, labels = Pass(network, parameters, lanes), noise(2, 6, 9, lanes), np.arange(lanes - 1) % 3

    chunk = Chunk(np.append(labels, -1), np.array([0.5]), np.array([7]), np.zeros(1), network.split(gradient))

    def loss():
        run.x[...] = x
        scores = run.forward(now, chunk.key)[-1].reshape(-1, lanes)
        return -special.log_softmax(scores, axis=0)[labels, np.arange(len(labels))].sum()

    expected, tape = finite_differences(loss, parameters), CommandBuffer(np.float64)
    if recorded:
        run.learn(tape, chunk)
    # The second time round shows anything that the first left in a buffer.
    for _ in range(2):
        run.x[...] = x
        tape.replay() if recorded else run.learn(now, chunk)
        assert chunk.loss[0] == pytest.approx(loss())
        assert_allclose(gradient, expected / 2, atol=1e-6)


def test_mini_agrees_with_naive_layers():
    network = Network((1, 8, 12), preset_layers("mini", 5))
    parameters = noise(network.parameter_count).astype(np.float32) / 3
    images = np.random.default_rng(0).integers(0, 256, (6, 1, 8, 12), np.uint8)
    *convolutions, (weights, bias) = network.split(parameters).values()
    maps = [images / 255]
    for kernel, offset in convolutions:
        maps.append(oracles.conv2d(maps[-1], kernel, offset, padding=((1, 1), (1, 1))))
        maps.append(maps[-1].clip(0))
        maps.append(oracles.pool2d("max", maps[-1], (2, 2), stride=(2, 2)))
    scores = maps[-1].reshape(6, -1) @ weights.T + bias

    evaluator = Evaluator(network)
    assert_allclose(evaluator.outputs(parameters, images), scores, atol=1e-4)
    inspected = evaluator.feature_maps(parameters, maps[0][1])
    for actual, expected in zip(inspected, [*maps, scores[..., None, None]], strict=True):
        assert_allclose(actual, expected[1], atol=1e-4)


@pytest.mark.parametrize("scale", [1, 1000])
def test_softmax_cross_entropy(scale):
    scores, labels, gradient = noise(5, 4) * scale, np.array([4, 0, 2]), np.ones((5, 4))

    def loss():
        return -special.log_softmax(scores, axis=0)[labels, range(3)].sum()

    summed = np.zeros(1)
    softmax_cross_entropy(scores, np.append(labels, -1), np.ones(1), gradient, summed)
    assert summed[0] == pytest.approx(loss())
    assert_allclose(gradient, finite_differences(loss, scores), atol=1e-5)
    assert_allclose(softmax(scores), special.softmax(scores, axis=-1))
