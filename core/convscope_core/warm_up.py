"""Running every loop once, so that none is compiled or loaded at the moment that it is first needed."""

import numpy as np

from convscope_core.data.datasets import Dataset
from convscope_core.kernels import depthwise
from convscope_core.kernels.thread_pool import share
from convscope_core.nn import functional
from convscope_core.nn.graph import chain
from convscope_core.nn.network import Network
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.linear import Dense
from convscope_core.ops.pool import Pool
from convscope_core.training.settings import Settings
from convscope_core.training.trainer import Trainer


def warm_up() -> None:
    """Run every loop, training first: it takes longest, and the window compiles what its first figure needs itself."""
    images = np.zeros((1, 1, 4, 4), np.uint8)
    labels = np.zeros(1, np.int64)
    data = Dataset("", ("",), images, labels, images, labels)
    layers = (Conv(1, padding="same"), Activation(), Pool(), Conv(1, padding="same"), Dense(1))
    for settings in (Settings("adam"), Settings("sgd")):
        Trainer(Network(data.image_shape, chain(layers)), data, settings).step()
    for dtype in (np.uint8, np.float32, np.float64):
        x = np.ones((4, 4), dtype)
        kernel = np.ones((3, 3))
        z = functional.activate(Activation(), functional.conv2d(x, kernel, padding=1))
        functional.max_pool2d(z, 2)
    for dtype in (np.float64, np.float32):
        z = np.ones((4, 4), dtype)
        functional.conv2d_backward(z, kernel, Activation().slopes(z), padding=1)
        functional.max_pool2d_backward(z, 4, z[:1, :1])
    share(lambda _worker, _part: None, 2, 2)
    maps = np.ones((depthwise.CHANNELS, 1, 3, 3), np.float32)
    functional.conv2d(maps[:, 0], maps, groups=len(maps), layout="chw")


if __name__ == "__main__":
    warm_up()
