"""Training beside PyTorch at its best on a CPU: eager, channels-last, fused Adam."""

import itertools

import numpy as np
import torch
from torch import nn

from benchmarks.timing import row, side_by_side, table, wanted
from convscope_core.data.datasets import Dataset, bundled
from convscope_core.nn.architectures import preset_body
from convscope_core.nn.graph import chain
from convscope_core.nn.network import Network
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.linear import Dense
from convscope_core.ops.pool import Pool
from convscope_core.training.settings import Settings
from convscope_core.training.trainer import Trainer

RELU, POOL = Activation(), Pool()
OTHER_NETS = {
    "strided": (Conv(12, (3, 3), (2, 2), "same"), RELU, Conv(24, (3, 3), (2, 2), "same"), RELU, Dense(10)),
    "7 × 7": (Conv(8, (7, 7), padding="same"), RELU, POOL, Conv(8, (7, 7)), RELU, POOL, Dense(10)),
    "wide": (Conv(32, padding="same"), RELU, POOL, Conv(64, padding="same"), RELU, Conv(64), RELU, POOL, Dense(10)),
}
CASES = [
    *((net, batch) for batch in (64, 8, 256) for net in ("mini", "lenet", "tinyvgg")),
    *((net, 64) for net in OTHER_NETS),
]


def colour_noise():
    """tinyvgg is timed at its usual size, 3 × 64 × 64. The time does not depend on what the images show."""
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 256, (1024, 3, 64, 64), np.uint8), random.integers(0, 10, 1024)
    return Dataset("noise", tuple("0123456789"), images, labels, images[:16], labels[:16])


def torch_twin(network, parameters):
    modules, views = [], network.split(parameters)
    for index, layer in enumerate(network.layers):
        (shape,) = network.input_shapes(index)
        match layer:
            case Conv():
                padding = [axis.before for axis in layer.window(shape).axes]
                modules.append(nn.Conv2d(shape[0], layer.filters, layer.size, layer.stride, padding))
            case Dense():
                modules += [nn.Flatten(), nn.Linear(int(np.prod(shape)), layer.units)]
            case Pool():
                modules.append(nn.MaxPool2d(layer.size))
            case Activation():
                modules.append(nn.ReLU(inplace=True))
        for own, theirs in zip(views.get(index, {}).values(), modules[-1].parameters(), strict=True):
            theirs.data = torch.tensor(own)
    return nn.Sequential(*modules).to(memory_format=torch.channels_last)


def torch_learner(trainer):
    """Return a function that learns from a batch, starting from the trainer's present weights."""
    model = torch_twin(trainer.network, trainer.parameters)
    optimiser = torch.optim.Adam(model.parameters(), trainer.settings.learning_rate, fused=True)
    images = (torch.tensor(trainer.data.train_images) / 255).contiguous(memory_format=torch.channels_last)
    labels = torch.tensor(trainer.data.train_labels)

    def learn_from(batch):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimiser.step()
        return loss.item()

    return learn_from


def compare(net, batch_size, threads):
    data = colour_noise() if net == "tinyvgg" else bundled("mnist")
    network = Network(data.image_shape, chain(OTHER_NETS.get(net) or (*preset_body(net), Dense(10))))
    trainer = Trainer(network, data, Settings(batch_size=batch_size, learning_rate=0.001), threads)
    torch.set_num_threads(threads)
    theirs = torch_learner(trainer)
    batches = np.random.default_rng(0).integers(0, len(data.train_labels), (200, batch_size))
    gap = max(abs(trainer.learn_from(batch) / theirs(torch.tensor(batch)) - 1) for batch in batches[:20])
    own_batches, their_batches = itertools.cycle(batches), itertools.cycle(torch.tensor(batches))
    own, other = side_by_side(lambda: trainer.learn_from(next(own_batches)), lambda: theirs(next(their_batches)))
    return f"{batch_size / own:,.0f}", f"{batch_size / other:,.0f}", f"{other / own:.2f}", f"{gap:.0e}"


def main(words):
    table(
        "Training, images a second", "Net", "Batch", "Threads", "Convscope", "PyTorch", "Ratio", "Loss gap in 20 steps"
    )
    for (net, batch_size), threads in itertools.product(CASES, (1, 2)):
        if wanted(f"{net} batch={batch_size} threads={threads}", words):
            row(net, batch_size, threads, *compare(net, batch_size, threads))
