"""Hypothesis strategies for calls that are valid. Each axis and each side is drawn on its own."""

from hypothesis import strategies as st

from oracles import NUMPY_MODES, noise, spans

MODES = tuple(NUMPY_MODES)


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


def _plane(draw, size, dilation, padding, room):
    """Return an input's rows and columns, enough to hold one window."""
    least = (max(span - sum(sides), 1) for span, sides in zip(spans(size, dilation), padding, strict=True))
    return [length + draw(st.integers(0, room)) for length in least]


@st.composite
def convolutions(draw, modes=MODES, batches=(1, 2, 15, 16, 17, 33), filters=13, room=9):
    """Draw x, a 4-D kernel, a bias and the options of `conv2d`."""
    size, dilation, padding = draw(pairs(1, 4)), draw(pairs(1, 3)), (draw(pairs(0, 4)), draw(pairs(0, 4)))
    groups, depth, maps = draw(st.integers(1, 3)), draw(st.integers(1, 2)), draw(st.integers(1, filters))
    x = noise(draw(st.sampled_from(batches)), groups * depth, *_plane(draw, size, dilation, padding, room))
    options = {"stride": draw(pairs(1, 3)), "padding": padding, "dilation": dilation, "groups": groups}
    options["padding_mode"] = draw(st.sampled_from(modes))
    return x, noise(groups * maps, depth, *size, seed=1), noise(groups * maps), options


@st.composite
def transposed_convolutions(draw, batches=(1, 2, 17), side=5):
    """Draw x, a 4-D kernel, a bias and the options of `conv_transpose2d`."""
    size, stride, dilation, plane = draw(pairs(1, 3)), draw(pairs(1, 3)), draw(pairs(1, 3)), draw(pairs(1, side))
    groups, depth, maps = (draw(st.integers(1, 2)) for _ in range(3))
    padding = tuple(draw(pairs(0, ((plane[i] - 1) * stride[i] + spans(size, dilation)[i] - 1) // 2)) for i in range(2))
    extra = tuple(draw(st.integers(0, max(stride[i], dilation[i]) - 1)) for i in range(2))
    x = noise(draw(st.sampled_from(batches)), groups * depth, *plane)
    options = {"stride": stride, "padding": padding, "output_padding": extra, "dilation": dilation, "groups": groups}
    return x, noise(groups * depth, maps, *size, seed=1), noise(groups * maps), options


@st.composite
def poolings(draw, room=7):
    """Draw x, a window size and the options that max and average pooling share."""
    size, dilation = draw(pairs(1, 4)), draw(pairs(1, 2))
    padding = tuple(draw(pairs(0, taps // 2)) for taps in size)
    # An axis shorter than the dilation could fall between two taps.
    plane = map(max, _plane(draw, size, dilation, padding, room), dilation)
    options = {"stride": draw(pairs(1, 4)), "padding": padding, "dilation": dilation, "ceil_mode": draw(st.booleans())}
    return noise(*draw(pairs(1, 2)), *plane), size, options
