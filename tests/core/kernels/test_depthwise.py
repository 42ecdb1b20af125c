"""Many small maps with a filter each, which are summed side by side."""

import random
from unittest.mock import patch

import numpy as np
import pytest

import oracles
from convscope_core.nn.functional import conv2d, conv2d_backward
from convscope_core.ops import conv_runners
from convscope_core.ops.geometry import PADDING_MODES
from oracles import noise


@pytest.mark.parametrize("seed", range(30))
def test_it_matches_the_definition_and_each_map_taken_alone(seed):
    chance = random.Random(seed)

    def pair(least, most):
        return chance.randint(least, most), chance.randint(least, most)

    channels = chance.choice((16, 17, 40, 333))
    dtype = chance.choice((np.float32, np.float64))
    x = noise(1, channels, *pair(9, 23), seed=seed).astype(dtype)
    kernel = noise(channels, 1, *pair(1, 5), seed=seed + 1).astype(dtype)
    bias = noise(channels).astype(dtype)
    options = {
        "stride": pair(1, 3),
        "padding": (pair(0, 3), pair(0, 3)),
        "dilation": pair(1, 2),
        "padding_mode": chance.choice(PADDING_MODES),
    }
    with patch.object(conv_runners, "depthwise_sums", side_effect=conv_runners.depthwise_sums) as loop:
        made = conv2d(x, kernel, bias, groups=channels, layout="chw", **options)
    assert loop.called
    assert made == pytest.approx(oracles.conv2d(x, kernel, bias, groups=channels, **options), abs=1e-4)
    assert np.array_equal(made[0, -1], conv2d(x[0, -1], kernel[-1, 0], bias[-1], **options))


def test_the_input_gradient_is_the_adjoint():
    x, kernel, gradient = noise(1, 20, 6, 7), noise(20, 1, 3, 2, seed=1), noise(1, 20, 6, 8, seed=2)
    back = conv2d_backward(x, kernel, gradient, padding=1, groups=20).input
    forward = oracles.conv2d(x, kernel, padding=((1, 1), (1, 1)), groups=20)
    assert np.vdot(back, x) == pytest.approx(np.vdot(gradient, forward))
