"""Writing a network in the form that a file's name asks for."""

from pathlib import Path

from convscope_core.formats.codegen.torch_script import save_torch_script, weights_path
from convscope_core.formats.onnx.exporting import save_onnx
from convscope_core.formats.onnx.importing import Notes
from convscope_core.nn.model import Model
from convscope_core.nn.normalization import Normalization
from convscope_core.util.errors import InputError


def exported_paths(path: Path) -> list[Path]:
    """List the files that `export_model` writes."""
    return [path, weights_path(path)] if path.suffix.lower() == ".py" else [path]


def export_model(path: Path, model: Model, normalization: Normalization, classes: tuple[str, ...]) -> None:
    match path.suffix.lower():
        case ".onnx":
            save_onnx(path, model, Notes(classes, normalization))
        case ".py":
            save_torch_script(path, model, normalization, classes)
        case _:
            raise InputError(f"Cannot write {path}: the name must end in .onnx or .py.")
