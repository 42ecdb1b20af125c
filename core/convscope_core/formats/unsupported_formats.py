"""Model files that only their own framework can read. Opening them would run code, so they are converted first."""

from pathlib import Path

from convscope_core.util.errors import InputError

_TORCH = "PyTorch", 'torch.onnx.export(model.eval(), (torch.zeros(1, 1, 28, 28),), "model.onnx")'
_KERAS = "Keras", 'keras.models.load_model({name}).export("model.onnx", format="onnx")'
FOREIGN = {
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".safetensors"), _TORCH),
    **dict.fromkeys((".h5", ".hdf5", ".keras"), _KERAS),
}


def conversion_line(path: Path) -> str:
    return FOREIGN[path.suffix.lower()][1].format(name=repr(path.name))


def advice(path: Path) -> str:
    framework = FOREIGN[path.suffix.lower()][0]
    hint = ", with your own input size" * (framework == "PyTorch")
    return f"{path.name} is a {framework} file. Convert it to ONNX there{hint}: {conversion_line(path)}"


def refuse_foreign(path: Path) -> None:
    if path.suffix.lower() in FOREIGN:
        raise InputError(advice(path))
