"""What every reader gives back: values, or an InputError."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError


@dataclass(frozen=True)
class ImagePage:
    """One of the images in a file, counted from 1."""

    file_name: str
    number: int
    count: int
    noun: str
    """What the file's images are called: "page" or "frame"."""

    def __str__(self) -> str:
        return f"{self.noun} {self.number:,} of {self.count:,}"


@dataclass(frozen=True, eq=False)
class Loaded:
    """The array that a file or pasted text held, and what is known of its meaning."""

    values: Array
    """A C-contiguous array. `read` gives it as (H, W) or (C, H, W)."""
    is_image: bool = False
    """True for images of shades, not of measurements. They are on the 0..255 scale."""
    fractions: tuple[str, ...] = ()
    """The distinct cells that were written as fractions, such as "-1/9"."""
    is_colour: bool = False
    """True where there are three channels, and they are red, green and blue."""
    page: ImagePage | None = None
    """Which image of an image file this is. Arrays and tables have none."""

    def title(self, file_name: str) -> str:
        return f"{file_name}, {self.page}" if self.page and self.page.count > 1 else file_name

    @property
    def scale_note(self) -> str:
        """A sentence for a deep image, whose values are not those in its file. Empty for anything else."""
        is_deep = self.is_image and self.values.dtype.kind == "f"
        return "The image has more than 8 bits a sample, and its values are scaled to 0..255." if is_deep else ""


def legible(name: str) -> str:
    """Replace what Python keeps of a file name's undecodable bytes, which no document could hold."""
    return name.encode(errors="replace").decode()


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn a decoder's failure into an InputError. On damaged files, decoders raise nearly every type there is."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"There is not enough free memory to read {name}.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name}: {error.strerror.lower()}.") from error
        detail = " ".join(str(error).split())[:100].rstrip(".") or type(error).__name__
        raise InputError(f"{name} is damaged or truncated ({detail}).") from error


@contextmanager
def within(place: str) -> Iterator[None]:
    """Put the name of a file or sheet before a message that gives only line and column."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error.args[0]}", *error.args[1:])  # The same error goes on, so a question stays one.
        raise
