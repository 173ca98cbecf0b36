"""Making nodes by the hundred thousand."""

import gc
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from itertools import repeat
from typing import Any, TypeVar

T = TypeVar("T")
_MANY = 50_000


@contextmanager
def uncollected() -> Iterator[None]:
    """Without the garbage collector, which would search every node again and again."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
                # Files the new objects as old ones, without the two searches on the way.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def many(kind: type[T], first: Sequence[Any], *others: Iterable[Any]) -> list[T]:
    """`list(map(kind, first, *others))` for a frozen dataclass with slots.

    Its own constructor takes three times as long, to get around being frozen.
    """
    made: list[T] = list(map(object.__new__, repeat(kind, len(first))))
    declared: Any = kind
    for field, values in zip(fields(declared), (first, *others), strict=True):
        deque(map(getattr(kind, field.name).__set__, made, values), maxlen=0)
    return made


def scatter(into: list[T], places: Iterable[int], values: Iterable[T]) -> list[T]:
    deque(map(into.__setitem__, places, values), maxlen=0)
    return into
