"""Files in which a tensor has several readers. The result of step n, counted from 1, is named tn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from convscope import InputError, load_network
from onnx_models import CONV, NORM, runtime, save_chain, weights

SAME = ("Conv", [weights(4, 4, 3, 3), weights(4)], {"pads": [1] * 4})
CHANNELS_LAST = {"perm": [0, 2, 3, 1]}
BRANCHING = {
    "a residual block": ([SAME, ("Relu", [], {}), ("Sum", [None, "t1"], {})], ["Conv 3 × 3", "ReLU", "Add"]),
    "a value added to itself": ([("Add", [None, "t1"], {})], ["Add"]),
    "a constant is not folded into a layer that another reads": (
        [("Identity", [], {}), ("Add", [weights(4, 1, 1)], {}), ("Add", [None, "t1"], {})],
        ["Batch norm", "Add"],
    ),
    "nor is a factor into a batch norm": (
        [NORM, ("Mul", [np.float32(3)], {}), ("Add", ["t2", None], {})],
        ["Batch norm", "Batch norm", "Add"],
    ),
    "padding stays for its other reader": (
        [("Pad", [[0, 0, 1, 1] * 2], {}), ("Conv", [weights(4, 4, 1, 1)], {}), ("Add", [None, "t2"], {})],
        ["Pad", "Conv 1 × 1", "Add"],
    ),
    "x times its sigmoid": ([("Sigmoid", [], {}), ("Mul", ["t1", None], {})], ["SiLU"]),
    "a sigmoid times its x, and read again": (
        [("Sigmoid", [], {}), ("Mul", [None, "t1"], {}), ("Add", [None, "t2"], {})],
        ["Sigmoid", "SiLU", "Add"],
    ),
    "channels last": (
        [("Transpose", [], CHANNELS_LAST), ("Tanh", [], {}), ("Add", [None, "t2"], {})],
        ["Tanh", "Add"],
    ),
    "flattened maps and units": (
        [("Flatten", [], {}), ("MatMul", [weights(144, 144)], {}), ("Add", [None, "t2"], {})],
        ["Dense", "Flatten", "Add"],
    ),
}


def saved(folder, steps):
    """The steps follow a convolution that makes 4 × 6 × 6."""
    return save_chain(folder / "m.onnx", ["n", 3, 8, 7], [CONV, *steps])


@pytest.mark.parametrize("name", BRANCHING)
def test_a_branching_model_matches_onnx_runtime(name, tmp_path):
    steps, layers = BRANCHING[name]
    path, x = saved(tmp_path, steps), weights(3, 3, 8, 7) * 3
    network = load_network(path)
    assert network.layers[1:] == layers
    assert_allclose(network.predict(x), runtime(path, x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([("GlobalAveragePool", [], {}), ("Add", [None, "t1"], {})], "differ in shape"),
        ([("Transpose", [], {"perm": [0, 1, 3, 2]}), ("Add", [None, "t1"], {})], "not in the same order"),
        ([("Sigmoid", [], {}), ("Transpose", [], {"perm": [0, 1, 3, 2]}), ("Mul", [None, "t1"], {})], "joining"),
        ([SAME, ("Sigmoid", [], {}), ("Mul", [None, "t1"], {})], "joining"),
        ([("Relu", [], {}), ("Sum", [None, "t1", "t1"], {})], "joining"),
        ([("Relu", [], {}), ("Sum", [None, "t1", weights(4, 1, 1)], {})], "constant"),
    ],
)
def test_any_other_join_is_refused(steps, message, tmp_path):
    with pytest.raises(InputError, match=f"node{len(steps)}.*{message}"):
        load_network(saved(tmp_path, steps))
