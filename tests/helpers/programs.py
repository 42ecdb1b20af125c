"""Running the programs that are written for graphs, and comparing them with the engine."""

import numpy as np
from numpy.testing import assert_allclose

from convscope_core.explain.grids import Grid
from convscope_core.explain.lazy_arrays import StoredArray
from convscope_core.explain.subject import Subject
from convscope_core.explain.trace import Computation
from convscope_core.formats.codegen.snippets import snippet
from convscope_core.nn.executor import Executor
from oracles import noise


def result_of(computation, library):
    names = {"print": lambda _: None}
    exec(snippet(computation, library).text, names)
    return np.asarray(names["y"])


def computation_on_noise(graph, copies=1):
    channels, *plane = graph.input_shape
    x = Grid("Input", "X", StoredArray(noise(copies * channels, *plane)))
    return Computation(graph, graph.split(noise(graph.parameter_count) / 3), x, Subject("Noise", tuple(plane)))


def assert_program_agrees(graph, library, copies=1):
    computation = computation_on_noise(graph, copies)
    stack = computation.x.array.whole().reshape(copies, *graph.input_shape, 1)
    outputs = Executor(graph, computation.parameters, stack).forward()[..., 0]
    assert_allclose(result_of(computation, library), np.concatenate(outputs.swapaxes(0, 1)), atol=1e-10, strict=True)
