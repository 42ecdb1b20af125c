"""Small runs for tests: a few random images, and a network with a layer of every kind."""

import json
import zipfile

import numpy as np
from msgspec.structs import replace

from convscope_core.data.datasets import Dataset
from convscope_core.document.edits import first_document
from convscope_core.document.project import Project
from convscope_core.document.views import NetworkView, Views
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.dropout import Dropout
from convscope_core.ops.linear import Dense
from convscope_core.ops.pool import GlobalPool, Pool
from convscope_core.training.progress import train
from convscope_core.training.run import Run
from convscope_core.training.settings import Settings
from convscope_core.training.setup import NetworkSetup

EVERY_KIND = (
    Conv(4, padding="same"), Activation("relu"), Pool("max"), Dropout(),
    Conv(6, (2, 3), stride=(2, 1), padding=((1, 0), (1, 2)), groups=2), Pool("avg", stride=(1, 1)), Activation("tanh"),
    GlobalPool(), Dense(5), Activation("leaky_relu"),
)  # fmt: skip


def small_data(channels=1):
    images, labels = np.random.default_rng(0).integers(0, 256, (70, channels, 12, 10), np.uint8), np.arange(70) % 3
    return Dataset("Noise", ("<b>ant", "bee & co", "cat"), images[:50], labels[:50], images[50:], labels[50:])


def small_setup(body=EVERY_KIND, channels=1, **settings):
    return NetworkSetup(small_data(channels), body, Settings(**{"batch_size": 20, **settings}))


def train_to(run, setup, step, threads=1):
    """Train from the run's last step, and return the last report."""
    trainer = run.trainer_at(run.timeline.head, setup, threads)
    for report in train(trainer, lambda: trainer.steps < step):
        if report.losses:
            run.timeline.extend(report.snapshot, report.losses)
    return report


def project_of(setup, steps=0, threads=1, **view):
    run = Run(setup) if steps else None
    if run:
        train_to(run, setup, steps, threads)
    views = Views("network", network=NetworkView(**view))
    return Project(replace(first_document(), network=setup), views, (run.saved(setup),) if run else ())


def rewrite(source, target, change):
    """Copy a document, with `change` applied in place to its description."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        description = json.loads(old.read("convscope.json"))
        change(description)
        for name in old.namelist():
            new.writestr(name, json.dumps(description) if name == "convscope.json" else old.read(name))


def _slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _slots(node[key])


def spoil(description, random):
    """Change one value, mostly to another of its type, so that the change gets past the parser."""
    slots = list(_slots(description))
    node, key = random.choice(slots)
    value = node[key]
    if isinstance(value, str) and value.startswith("arrays/"):
        others = [own[at] for own, at in slots if isinstance(own[at], str) and own[at].startswith("arrays/")]
        node[key] = random.choice([*others, None, "convscope.json"])
    elif isinstance(value, bool):
        node[key] = not value
    elif isinstance(value, int | float):
        node[key] = random.choice([-1, 0, 1, 2, 3, 7, 10, 63, 10**6, 2**31, 2**63, 10**30, 1e-320, 1e308])
    elif isinstance(value, list) and value:
        node[key] = random.choice([[], value[1:], value[::-1], value * 2])
    else:
        node[key] = random.choice([None, "", "same", "full", "circular", "lenet", 3, 99, [3, 1], [99, 99], {}])
