"""The array functions beside PyTorch's, on one float32 image and the layers of real networks.

With the word `random`, the layers are drawn afresh from a seed, so that none of them can have been tuned for.
"""

import statistics
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

import convscope
from benchmarks.timing import row, side_by_side, table, wanted


class Layer(NamedTuple):
    kind: str
    channels: int
    filters: int
    plane: tuple[int, int]
    size: int = 3
    stride: int = 1


LAYERS = (
    Layer("wide", 64, 64, (56, 56)),
    Layer("wide", 3, 64, (224, 224)),
    Layer("deep", 256, 256, (14, 14)),
    Layer("deep", 512, 512, (7, 7)),
    Layer("strided", 3, 64, (224, 224), 7, 2),
    Layer("strided", 128, 256, (28, 28), 3, 2),
    Layer("pointwise", 64, 256, (56, 56), 1),
    Layer("pointwise", 960, 320, (7, 7), 1),
    Layer("depthwise", 144, 144, (56, 56)),
    Layer("depthwise", 960, 960, (7, 7)),
    Layer("transposed", 256, 128, (16, 16), 4, 2),
    Layer("transposed", 64, 32, (64, 64), 2, 2),
)


def random_layers(seed):
    random = np.random.default_rng(seed)

    def layer(kind, channels, sides, sizes, strides=(1,)):
        count = 8 * int(random.integers(*channels))
        filters = count if kind == "depthwise" else 8 * int(random.integers(*channels))
        plane = tuple(random.integers(*sides, 2).tolist())
        return Layer(kind, count, filters, plane, int(random.choice(sizes)), int(random.choice(strides)))

    for _ in range(2):
        yield layer("wide", (2, 9), (48, 130), (3, 5))
        yield layer("deep", (24, 80), (6, 20), (3,))
        yield layer("strided", (4, 24), (20, 64), (3, 5), (2,))
        yield layer("pointwise", (8, 100), (7, 40), (1,))
        yield layer("depthwise", (8, 80), (7, 60), (3, 5), (1, 2))
        yield layer("transposed", (4, 32), (8, 40), (2, 3, 4), (2,))


def compare(layer):
    """Return the seconds of each side, forwards and then backwards."""
    random, is_transposed = np.random.default_rng(0), layer.kind == "transposed"
    groups = layer.channels if layer.kind == "depthwise" else 1
    lead = (layer.channels, layer.filters) if is_transposed else (layer.filters, layer.channels // groups)
    x = random.standard_normal((1, layer.channels, *layer.plane), np.float32)
    kernel = random.standard_normal((*lead, layer.size, layer.size), np.float32)
    options = {"stride": layer.stride, "padding": (layer.size - 1) // 2, "groups": groups}
    name = "conv_transpose2d" if is_transposed else "conv2d"
    forward, backward = getattr(convscope, name), getattr(convscope, f"{name}_backward")
    gradient = random.standard_normal(forward(x, kernel, **options).shape, np.float32)
    their_x, their_kernel, their_gradient = map(torch.from_numpy, (x, kernel, gradient))

    def their_backward():
        return torch.ops.aten.convolution_backward(
            their_gradient, their_x, their_kernel, [layer.filters], [layer.stride] * 2, [options["padding"]] * 2,
            [1, 1], is_transposed, [0, 0], groups, [True] * 3,
        )  # fmt: skip

    pairs = (
        (
            lambda: [forward(x, kernel, **options)],
            lambda: [getattr(functional, name)(their_x, their_kernel, **options)],
        ),
        (lambda: backward(x, kernel, gradient, **options), their_backward),
    )
    for own, theirs in pairs:
        for ours, expected in zip(own(), theirs(), strict=True):
            np.testing.assert_allclose(ours, expected.numpy(), atol=1e-4 * float(expected.abs().max()))
    return [side_by_side(*pair) for pair in pairs]


def main(words):
    layers = random_layers(int(words[1]) if words[1:] else 0) if words[:1] == ["random"] else LAYERS
    words = words[2:] if words[:1] == ["random"] else words
    table("One image, milliseconds", "Layer", "Forward", "PyTorch", "Ratio", "Backward", "PyTorch", "Ratio")
    ratios = []
    for layer in layers:
        kind, channels, filters, (height, width), size, stride = layer
        title = f"{kind} {channels} → {filters}, {height} × {width}, {size} × {size}, stride {stride}"
        if wanted(title, words):
            times = compare(layer)
            ratios.append([theirs / own for own, theirs in times])
            cells = ((f"{1e3 * own:.3g}", f"{1e3 * theirs:.3g}", f"{theirs / own:.2f}") for own, theirs in times)
            row(title, *sum(cells, ()))
    forward, backward = (f"{statistics.geometric_mean(each):.2f}" for each in zip(*ratios, strict=True))
    row("Geometric mean", "", "", forward, "", "", backward)

    x, kernel = np.ones((1, 1, 5, 5), np.float32), np.ones((1, 1, 3, 3), np.float32)
    their_x, their_kernel = torch.from_numpy(x), torch.from_numpy(kernel)
    own, theirs = side_by_side(lambda: convscope.conv2d(x, kernel), lambda: functional.conv2d(their_x, their_kernel))
    print(f"\nA 5 × 5 call: {1e6 * own:.0f} µs against {1e6 * theirs:.0f}", flush=True)
