"""A cached property that threads can share."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_T = TypeVar("_T", covariant=True)


class cached_property(Generic[_T]):
    """A property that is computed once, without a lock.

    The one in Python 3.11 holds one lock for all instances, so a paint would wait for a worker's arrays. Here, as in
    3.12, two threads that ask at once may both compute, and the first result is kept.
    """

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: _T = instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
        return value
