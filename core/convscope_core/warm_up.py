"""Running every loop once, so that none is compiled or loaded at the moment that it is first needed."""

import numpy as np

from convscope_core import ops
from convscope_core.activations import activate, activate_backward
from convscope_core.layers import Activation, Conv, Dense
from convscope_core.training.datasets import Dataset
from convscope_core.training.network import Network
from convscope_core.training.settings import Settings
from convscope_core.training.trainer import Trainer


def warm_up() -> None:
    """The likeliest come first."""
    for dtype in (np.float64, np.uint8, np.float32):
        x, kernel = np.ones((4, 4), dtype), np.ones((3, 3))
        z = activate(Activation(), ops.conv2d(x, kernel, padding=1))
        ops.max_pool2d(z, 2)
    for dtype in (np.float64, np.float32):
        z = np.ones((4, 4), dtype)
        ops.conv2d_backward(z, kernel, activate_backward(Activation(), z, z.copy()), padding=1)
        ops.max_pool2d_backward(z, 4, z[:1, :1])
    images, labels = np.zeros((1, 1, 4, 4), np.uint8), np.zeros(1, np.int64)
    data = Dataset("", ("",), images, labels, images, labels)
    for settings in (Settings("adam"), Settings("sgd")):
        Trainer(Network(data.image_shape, (Conv(1), Dense(1))), data, settings).step()


if __name__ == "__main__":
    warm_up()
