"""Damaged and hostile .onnx files give an InputError, or a network that runs."""

import random

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from convscope import InputError, load_network
from convscope_core.formats.model_export import export_model
from convscope_core.training.run import Run
from networks import small_setup

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]


def saved(folder, nodes, constants=(), functions=()):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1, 4, 4]) for name in "xy")
    graph = helper.make_graph(nodes, "graph", [x], [y], constants)
    path = folder / "model.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=OPSETS, functions=functions).SerializeToString())
    return path


def doubling(folder, depth, first="Relu"):
    """A model whose functions each call the one before twice."""
    functions = []
    for level in range(depth):
        called = f"f{level - 1}" if level else first
        nodes = [helper.make_node(called, [a], [b], domain="own" * (called != "Relu")) for a, b in ("xm", "my")]
        functions.append(helper.make_function("own", f"f{level}", ["x"], ["y"], nodes, OPSETS))
    return saved(folder, [helper.make_node(f"f{depth - 1}", ["x"], ["y"], domain="own")], functions=functions)


def test_functions_are_inlined_unless_they_explode_or_recur(tmp_path):
    assert load_network(doubling(tmp_path, 3)).layers == ["ReLU"] * 8
    with pytest.raises(InputError, match="too many nodes; the limit is"):
        load_network(doubling(tmp_path, 40))
    with pytest.raises(InputError, match="cycle"):
        load_network(doubling(tmp_path, 2, first="f1"))


def test_constants_that_each_fit_cannot_add_up_beyond_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("convscope_core.util.limits.MAX_ARRAY_BYTES", 10**6)
    nodes = [helper.make_node("ConstantOfShape", ["size"], ["c0"])]
    nodes += [helper.make_node("Neg", [f"c{n}"], [f"c{n + 1}"]) for n in range(20)]
    nodes.append(helper.make_node("Add", ["x", "c20"], ["y"]))
    with pytest.raises(InputError, match="the constants so far"):
        load_network(saved(tmp_path, nodes, [numpy_helper.from_array(np.array([50_000]), "size")]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_bytes_are_refused_or_run(tmp_path):
    setup, path, chance, ran = small_setup(), tmp_path / "model.onnx", random.Random(0), 0
    export_model(path, Run(setup).model_shown(setup), setup.normalization, ())
    whole = path.read_bytes()
    for _ in range(200):
        at = chance.randrange(len(whole))
        path.write_bytes(whole[:at] + chance.randbytes(1) + whole[at + 1 :])
        try:
            scores = load_network(path).predict(np.ones((2, 1, 12, 10), np.float32))
        except InputError:
            continue
        assert len(scores) == 2
        ran += 1
    assert 20 < ran < 180
