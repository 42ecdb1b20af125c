"""The named networks, really downloaded, against scores that timm 1.1.0 gives for the same input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from convscope import load_network
from convscope_assets import PHOTOS

EVERY_200TH_SCORE = {
    "model:resnet18": [-8.3492, -10.1929, -8.6458, -4.2826, -9.7484],
    "model:resnet50": [-8.6136, -8.9411, -8.2536, -5.9920, -9.2532],
    "model:mobilenet": [-1.7156, -0.3409, -2.1425, -0.3877, -1.1552],
}


@pytest.mark.parametrize("name", EVERY_200TH_SCORE)
def test_a_network_scores_as_in_timm_and_knows_a_photo(name):
    net = load_network(name)
    x = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    assert_allclose(net.predict(x)[0, ::200], EVERY_200TH_SCORE[name], atol=5e-4)
    assert net.classes[net.predict(net.prepare(PHOTOS / "coffee.png")).argmax()] == "espresso"
    assert net.grad_cam(x[..., :96, :160]).shape == (3, 5)
