"""A network from a file, for use from Python."""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np

from convscope_core.formats.project_file import SUFFIX, open_project
from convscope_core.formats.unsupported_formats import refuse_foreign
from convscope_core.nn.evaluation import outputs
from convscope_core.nn.inspection import feature_maps, input_gradient
from convscope_core.nn.model import Head, Model
from convscope_core.ops.activation import softmax
from convscope_core.ops.arguments import as_array
from convscope_core.training.run import Run
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory


class LoadedNetwork:
    """Arrays go in and come out laid out as in the file, with nothing scaled or normalised."""

    def __init__(self, model: Model, dims: tuple[int | None, ...], resized: Any = None) -> None:
        self._model = model
        self._dims = dims
        self._resized = resized

    @property
    def layers(self) -> list[str]:
        return [layer.title for layer in self._model.layers]

    @property
    def input_shape(self) -> tuple[int | None, ...]:
        """Of one image, with None where any size will do."""
        return self._dims

    def _images(self, batch: Array) -> tuple[Model, Array]:
        """Return the model for this size of image, and the batch as (N, C, H, W)."""
        dims = batch.shape[1:]
        if len(dims) != len(self._dims) or any(
            own not in (None, size) for own, size in zip(self._dims, dims, strict=True)
        ):
            wanted = shape_text(size or "any" for size in self._dims)
            raise InputError(
                f"The network takes a batch of {wanted} images, but this array is {shape_text(batch.shape)}."
            )
        model = self._model if dims == self._model.file_shape else self._resized(dims)
        return model, np.moveaxis(batch, -1, 1) if model.channels_last else batch.reshape(-1, *model.input_shape)

    def predict(self, batch: Any) -> Array:
        """Return what ONNX Runtime would, for a batch of any length."""
        model, images = self._images(as_array(batch, "batch"))
        network = model.network()
        check_memory(4 * len(images) * network.classes, "The outputs")
        scores = outputs(network, model.parameters, images.astype(np.float32, copy=False))
        if model.head != "scores":
            scores -= scores.max(axis=1, keepdims=True)
            scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
        return np.asarray((np.exp(scores) if model.head == "softmax" else scores)[:, model.output_places])

    def backward(self, batch: Any, grad_output: Any) -> Array:
        """Return the gradient of sum(grad_output * predict(batch)), in the shape of `batch`."""
        array, gradient = as_array(batch, "batch"), as_array(grad_output, "grad_output")
        model, images = self._images(array)
        wanted = (len(images), *model.output_places.shape)
        if gradient.shape != wanted:
            raise InputError(
                f"grad_output must be {shape_text(wanted)}, like the output, not {shape_text(gradient.shape)}."
            )
        network = model.network()
        result = np.empty(images.shape, np.float32)
        for index, image in enumerate(images):
            at_output = np.empty(network.classes)
            at_output[model.output_places] = gradient[index]
            result[index] = input_gradient(
                network, model.parameters, image, functools.partial(_at_scores, model.head, at_output)
            )
        return np.moveaxis(result, 1, -1) if model.channels_last else result.reshape(array.shape)

    def feature_maps(self, image: Any) -> list[Array]:
        """Return the output of each of `layers` for one image, as (C, H, W). A batch of one will do as well."""
        array = as_array(image, "image")
        if array.ndim == 2 and len(self._dims) == 3:
            array = array[..., None] if self._dims[-1] == 1 else array[None]
        model, images = self._images(array[None] if array.ndim == len(self._dims) else array)
        if len(images) > 1:
            raise InputError(f"feature_maps takes one image, not {len(images)}.")
        maps = feature_maps(model.network(), model.parameters, images[0])
        return [maps[node] for node in range(len(model.nodes))]


def _at_scores(head: Head, gradient: Array, scores: Array) -> Array:
    """Carry a gradient back through what a file does to its scores."""
    if head == "scores":
        return gradient
    probabilities = softmax(scores.astype(np.float64))
    of_logs = gradient * probabilities if head == "softmax" else gradient
    return np.asarray(of_logs - probabilities * of_logs.sum())


def load_network(path: str | os.PathLike[str]) -> LoadedNetwork:
    """Open an .onnx model, or the network of a .convscope document at the step on show."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {path!r:.40}.")
    path = Path(path)
    refuse_foreign(path)
    if path.suffix.lower() == SUFFIX:
        project = open_project(path)
        model = Run(project.document.network, project.run).model_shown(project.document.network)
        return LoadedNetwork(model, model.file_shape)

    from convscope_core.formats.onnx.importing import build_model
    from convscope_core.formats.onnx.reading import read_graph

    graph = read_graph(path)
    return LoadedNetwork(
        build_model(graph), graph.input_dims[1:], functools.lru_cache(4)(functools.partial(build_model, graph))
    )
