"""What every reader of data sets gives back."""

from dataclasses import dataclass, field
from typing import NamedTuple

from convscope_core.util.arrays import Array


class Split(NamedTuple):
    """The images and labels of one split, as the file holds them."""

    images: Array
    """An array of any real type and any usual layout."""
    labels: Array


@dataclass
class RawDataset:
    """A data set as a reader finds it, before its images are converted and its classes are numbered."""

    title: str
    splits: list[Split] = field(default_factory=list)
    """The training split, then the test split if there is one."""
    names: Array | None = None
    """The name of each numbered class, where the file gives them."""
    skipped: list[str] = field(default_factory=list)
    """One sentence for each thing left out."""
    notes: list[str] = field(default_factory=list)
    """A clause for each decision made on the way."""
    is_resized: bool = False
