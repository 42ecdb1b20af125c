import numpy as np
import pytest

from convscope import InputError
from convscope_core.nn.architectures import preset_body
from convscope_core.nn.graph import chain
from convscope_core.nn.network import Network
from convscope_core.ops.conv import Conv
from convscope_core.ops.linear import Dense
from convscope_core.ops.pool import Pool


@pytest.mark.parametrize(
    ("name", "shape", "count"),
    [("mini", (1, 28, 28), 9_098), ("lenet", (1, 28, 28), 61_706), ("tinyvgg", (3, 64, 64), 19_920)],
)
def test_parameter_counts(name, shape, count):
    assert Network(shape, chain((*preset_body(name), Dense(10)))).parameter_count == count


def test_the_layers_share_out_every_parameter_once():
    network = Network((1, 28, 28), chain((*preset_body("lenet"), Dense(10))))
    parameters = np.zeros(network.parameter_count)
    for tensors in network.split(parameters).values():
        for values in tensors.values():
            values += 1
    assert (parameters == 1).all()


@pytest.mark.parametrize(
    ("shape", "layers", "message"),
    [
        ((1, 4, 4), (Pool(), Conv(2)), "Layer 2, Conv 3 × 3: .* does not fit"),
        ((3, 4, 4), (Conv(2, groups=2),), "2 groups must divide"),
        ((3, 1024, 1024), (Dense(1000),), "limit is 4 GB"),
    ],
)
def test_a_network_that_cannot_work_says_why(shape, layers, message):
    with pytest.raises(InputError, match=message):
        Network(shape, chain(layers))
