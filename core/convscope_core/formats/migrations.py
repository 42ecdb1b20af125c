"""Bringing a project that an older release saved up to the present schema, one format at a time.

Release 0.1.0 wrote format 1. A migration edits plain JSON and knows nothing of the engine, so it stays true
however the engine changes.
"""

import copy
from collections.abc import Callable
from typing import Any

from convscope_core.formats.schema import VERSION

Json = dict[str, Any]


def migrate(project: Json, version: int) -> None:
    """Rewrite a project of this format version, in place, as one of the present version."""
    for old in range(version, VERSION):
        _MIGRATIONS[old](project)


# Format 1 to 2

_RELU, _POOL = {"layer": "activation"}, {"layer": "pool"}
_FORMAT_1_PRESETS: dict[str, list[Json]] = {
    "mini": [
        {"layer": "conv", "filters": 8, "padding": "same"}, _RELU, _POOL,
        {"layer": "conv", "filters": 16, "padding": "same"}, _RELU, _POOL,
    ],
    "lenet": [
        {"layer": "conv", "filters": 6, "size": [5, 5], "padding": "same"}, _RELU, _POOL,
        {"layer": "conv", "filters": 16, "size": [5, 5]}, _RELU, _POOL,
        {"layer": "dense", "units": 120}, _RELU,
        {"layer": "dense", "units": 84}, _RELU,
    ],
    "tinyvgg": [{"layer": "conv", "filters": 10}, _RELU, {"layer": "conv", "filters": 10}, _RELU, _POOL] * 2,
}  # fmt: skip


def _from_format_1(scene: Json) -> None:
    """A project and a lesson's step are both a scene: a document, its views and its run."""
    document = scene["document"]
    setup = document.setdefault("network", {})
    body = setup.get("body", "mini")
    if isinstance(body, str):
        setup.update(preset=body, body=_FORMAT_1_PRESETS[body])
    layers = [*setup["body"], {"layer": "dense"}]
    if model := setup.get("model"):
        layers = model["layers"]
        model["parameter_order"] = _format_1_order(layers)
    if timeline := scene.pop("run", None):
        scene["runs"] = [{"setup": setup, "parameter_order": _format_1_order(layers), "timeline": timeline}]
    for view in scene.get("views", {}).values():
        if isinstance(view, dict):
            _restore_threshold(view.get("breakpoints", {}))
    for step in document.get("lesson", {}).get("steps", ()):
        _from_format_1(step)


def _format_1_order(layers: list[Json]) -> list[str]:
    weighted = [index for index, layer in enumerate(layers) if layer["layer"] in ("conv", "scale", "pad", "dense")]
    return [f"{index}.{tensor}" for index in weighted for tensor in ("weight", "bias")]


def _restore_threshold(breakpoints: Json) -> None:
    """Format 1 wrote an infinite threshold as null, and so lost its sign. This takes the one that never stops."""
    if breakpoints.get("threshold", 0) is None:
        breakpoints["threshold"] = "-inf" if breakpoints.get("condition") == "below" else "inf"


# Format 2 to 3


def _from_format_2(scene: Json) -> None:
    document = scene["document"]
    views = scene.get("views", {})
    if "workspace" in views:
        views["page"] = views.pop("workspace")
    for run in scene.get("runs", ()):
        # Format 1's migration gives a run the very setup of its document.
        run["setup"] = copy.deepcopy(run["setup"])
        setup = run["setup"]
        run["parameter_order"] = _without_pads(run["parameter_order"], (setup.get("model") or {}).get("layers", ()))
        _setup_from_format_2(setup)
    if model := document["network"].get("model"):
        _move_off_pads(views.get("network", {}), model["layers"])
    _setup_from_format_2(document["network"])
    for step in document.get("lesson", {}).get("steps", ()):
        _from_format_2(step)


def _setup_from_format_2(setup: Json) -> None:
    if "preparation" in setup:
        setup["normalization"] = setup.pop("preparation")
    setup["body"] = list(map(_layer_from_format_2, setup["body"]))
    if model := setup.get("model"):
        layers = model["layers"]
        model["parameter_order"] = _without_pads(model["parameter_order"], layers)
        model["layers"] = list(map(_layer_from_format_2, layers))
        model["inputs"] = [[index - 1] for index in range(len(layers))]


def _layer_from_format_2(layer: Json) -> Json:
    """Batch norm and padding were written as the 1 × 1 convolutions that ran them."""
    kept = {"scale": ("layer",), "pad": ("layer", "padding", "padding_mode")}.get(layer["layer"], layer)
    return {name: value for name, value in layer.items() if name in kept}


def _move_off_pads(view: Json, layers: list[Json]) -> None:
    """A channel of padding could be switched off. Now the filter that makes the channel is, if there is one."""
    moved = []
    for layer, channel in view.get("off", ()):
        earlier = (
            index for index, each in enumerate(layers[: layer + 1]) if each["layer"] in ("conv", "scale", "dense")
        )
        moved += [[owner, channel] for owner in list(earlier)[-1:]]
    view["off"] = moved


def _without_pads(order: list[str], layers: list[Json]) -> list[str]:
    """Padding had a weight of 1 and a bias of 0 for each channel."""
    unused = {
        f"{index}.{tensor}": f"unused.{layer['filters']}"
        for index, layer in enumerate(layers)
        if layer["layer"] == "pad"
        for tensor in ("weight", "bias")
    }
    return [unused.get(name, name) for name in order]


_MIGRATIONS: dict[int, Callable[[Json], None]] = {1: _from_format_1, 2: _from_format_2}
"""By the version that each starts from."""
