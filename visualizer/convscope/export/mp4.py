"""Writing an H.264 movie that slide programs and browsers play."""

import io
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

_QUALITY = {"crf": "18", "preset": "veryfast", "tune": "animation"}
_BT709 = 1


def write_mp4(file: BinaryIO, frames: Iterable[Array], size: tuple[int, int], rate: int) -> None:
    """Write (H, W, 3) frames as an MP4. `rate` is in frames a second."""
    try:
        import av
    except ImportError:
        raise InputError("An MP4 needs PyAV: run `pip install av`, or export a GIF, which needs nothing.") from None
    width, height = size
    # PyAV prints, and then drops, whatever a file raises: a full disk, or the work being cancelled.
    encoded = io.BytesIO()
    try:
        with av.open(encoded, "w", format="mp4") as movie:
            stream = movie.add_stream("h264", rate, _QUALITY)
            # Colour is stored for blocks of 2 × 2 pixels.
            stream.width = width + width % 2
            stream.height = height + height % 2
            stream.pix_fmt = "yuv420p"
            stream.codec_context.colorspace = _BT709
            for pixels in frames:
                even = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
                frame = av.VideoFrame.from_ndarray(even, "rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")
                movie.mux(stream.encode(frame))
            movie.mux(stream.encode())
    except av.FFmpegError as error:
        raise InputError(f"The movie could not be encoded: {error}.") from error
    file.write(encoded.getbuffer())
