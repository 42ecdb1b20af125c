"""A model that branches, in the window."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from convscope import load_network
from convscope_core.formats.project_file import save_project
from onnx_models import runtime, save_chain, weights

BLOCK = [
    ("Conv", [weights(4, 1, 3, 3)], {"strides": [4, 4]}),
    ("Conv", [weights(4, 4, 3, 3)], {"pads": [1] * 4}),
    ("Sigmoid", [], {}),
    ("Mul", [None, "t2"], {}),
    ("Add", [None, "t1"], {}),
    ("Flatten", [], {}),
    ("MatMul", [weights(196, 10)], {}),
]


@pytest.fixture
def user(threaded, tmp_path):
    threaded.drop(save_chain(tmp_path / "block.onnx", ["n", 1, 28, 28], BLOCK))
    return threaded


def test_a_sum_is_stepped_and_says_that_it_has_no_program(user):
    user.click_at(user.map_cell(3, 1, 2, 2))
    values = user.inspection.values
    assert user.page.title.startswith("Layer 4, Add")
    assert user.stepper.stage.result.array.cell(2, 2).shown[1] == pytest.approx((values[0] + values[2])[1, 2, 2])
    user.command("As NumPy")
    assert "no program of its own" in user.message


def test_it_is_saved_whole(user, tmp_path):
    save_project(tmp_path / "block.convscope", user.window.pages.project())
    images = np.abs(weights(2, 1, 28, 28))
    scores = load_network(tmp_path / "block.convscope").predict(images)
    assert_allclose(scores, runtime(tmp_path / "block.onnx", images), atol=1e-5)
