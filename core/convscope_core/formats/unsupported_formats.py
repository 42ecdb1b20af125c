"""Model files that only their own framework can read. Opening them would run code, so they are converted first."""

from pathlib import Path
from typing import NamedTuple

from convscope_core.util.errors import InputError


class Framework(NamedTuple):
    """A framework's name, and its line of Python that writes an ONNX model."""

    name: str
    conversion: str


_TORCH = Framework("PyTorch", 'torch.onnx.export(model.eval(), (torch.zeros(1, 1, 28, 28),), "model.onnx")')
_KERAS = Framework("Keras", 'keras.models.load_model({name}).export("model.onnx", format="onnx")')
FOREIGN = {
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".safetensors"), _TORCH),
    **dict.fromkeys((".h5", ".hdf5", ".keras"), _KERAS),
}


def conversion_line(path: Path) -> str:
    return FOREIGN[path.suffix.lower()].conversion.format(name=repr(path.name))


def advice(path: Path) -> str:
    framework = FOREIGN[path.suffix.lower()]
    hint = ", with your own input size" if framework is _TORCH else ""
    return f"{path.name} is a {framework.name} file. Convert it to ONNX there{hint}: {conversion_line(path)}"


def refuse_foreign(path: Path) -> None:
    if path.suffix.lower() in FOREIGN:
        raise InputError(advice(path))
