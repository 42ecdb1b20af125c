"""A document's forward pass as a short NumPy or PyTorch program, which leaves its result in `y`."""

import math
import re
import zlib
from collections.abc import Iterator
from typing import Literal

from convscope_core.document.document import Document
from convscope_core.document.traces import forward_trace, input_array
from convscope_core.explain.stages import StageError
from convscope_core.formats.codegen import numpy_code, torch_code
from convscope_core.io.writing import matrix_text
from convscope_core.ops.conv import ConvTranspose
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError

MOST_WRITTEN_CELLS = 4096


def input_file_name(document: Document, stem: str) -> str | None:
    """Name an .npy for an input too large to write out. Its checksum keeps it from replacing any other file."""
    field = input_array(document)
    if math.prod(field.shape) <= MOST_WRITTEN_CELLS:
        return None
    return f"{stem}-input-{zlib.crc32(field.whole().data, zlib.crc32(str(field.shape).encode())):08x}.npy"


def snippet(document: Document, library: Literal["numpy", "torch"], input_file: str | None = None) -> str:
    stages = forward_trace(document).stages
    if isinstance(last := stages[-1], StageError):
        raise InputError(last.message)
    code = torch_code if library == "torch" else numpy_code
    paragraphs = [code.IMPORTS, "\n".join(_arrays(document, input_file)), "\n".join(code.start(document))]
    if input_file:
        paragraphs.insert(0, "from pathlib import Path")
    for stage in stages:
        assert not isinstance(stage, StageError)
        if stage.key == "conv":
            lines = code.convolution(
                document,
                op.stamping_window(document.plane)
                if isinstance(op := document.convolution, ConvTranspose)
                else stage.window,
            )
        elif stage.key == "pool" and document.pool:
            lines = code.pooling(document.pool, stage.window)
        else:
            assert document.activation
            lines = iter([code.ACTIVATIONS[document.activation.kind].format(slope=document.activation.slope)])
        paragraphs.append("\n".join((f"# {stage.title}", *lines)))
    maps, *plane = last.result.array.shape
    shape = shape_text((maps * (len(document.bank.weights) if document.convolves else 1), *plane))
    paragraphs.append(f"print(y)  # maps, rows, columns: {shape}".replace("×", "x"))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _arrays(document: Document, input_file: str | None) -> Iterator[str]:
    field, bank = input_array(document), document.bank
    yield "# channels, rows, columns"
    if input_file:
        yield f"x = np.load(Path(__file__).with_name({input_file!a})).astype(float)"
    elif math.prod(field.shape) > MOST_WRITTEN_CELLS:
        raise InputError("This input is too large to write out. Export a .py file, which gets an .npy beside it.")
    else:
        yield _assignment("x", field.whole())
    if document.convolves:
        yield "# filters, channels, rows, columns"
        weights = _assignment("kernels", bank.weights)
        for value, text in _typed_fractions(document):
            weights = re.sub(rf"(?<=[\[ ]){re.escape(repr(value))}(?=[,\]])", text, weights)
        yield weights
        yield _assignment("bias", bank.bias)


def _typed_fractions(document: Document) -> Iterator[tuple[float, str]]:
    for text in document.bank.fractions:
        if found := re.fullmatch(r"(-?[1-9]\d{0,14})/([1-9]\d{0,14})", text):
            yield int(found[1]) / int(found[2]), text


def _assignment(name: str, values: Array) -> str:
    text = matrix_text(values, "numpy").removesuffix(")")
    return re.sub(r"\n(?= )", "\n" + " " * len(f"{name} = "), f"{name} = {text}, dtype=float)")
