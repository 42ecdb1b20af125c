"""Holding out test images, and putting them in order."""

import hashlib

import numpy as np

from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

_TEST_SHARE = 0.2


def held_out(images: Array, labels: Array, random: np.random.Generator) -> Array:
    """Mark a fifth of each class. Copies of an image go together, or the test would reward remembering it."""
    seen: dict[bytes, int] = {}
    originals = np.array([seen.setdefault(hashlib.sha256(image.data).digest(), i) for i, image in enumerate(images)])
    distinct = np.unique(originals)
    chosen = np.zeros(len(images), bool)
    for label in np.unique(labels):
        members = distinct[labels[distinct] == label]
        if len(members) > 1:
            chosen[random.choice(members, max(1, round(_TEST_SHARE * len(members))), replace=False)] = True
    if not chosen.any():
        raise InputError("No class has two different images, so none can be held out for testing.")
    return np.asarray(chosen[originals])


def mixed_order(labels: Array) -> Array:
    """Let the classes take turns, so that the first few images show them all."""
    by_class = np.argsort(labels, kind="stable")
    turns = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return by_class[np.argsort(turns, kind="stable")]
