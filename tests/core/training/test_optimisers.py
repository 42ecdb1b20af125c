import numpy as np
import pytest
from numpy.testing import assert_allclose

from convscope_core.training.optimisers import update
from oracles import noise


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize("decay", [0, 0.1])
def test_steps_follow_the_textbook_formulas(optimiser, decay):
    expected, velocity, mean, square = noise(37), 0, 0, 0
    parameters, moments = expected.astype(np.float32), np.zeros((2, 37), np.float32)
    for step in range(1, 8):
        parts = noise(3, 37, seed=step)
        gradient = parts.sum(axis=0) + decay * expected
        velocity = 0.9 * velocity + gradient
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        adam = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        expected -= 0.05 * (adam if optimiser == "adam" else velocity)
        update(optimiser, parameters, parts.astype(np.float32), moments, 0.05, decay, step)
        assert_allclose(parameters, expected, atol=1e-5)
