"""Working on several columns at once. Arrow and NumPy release the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import TypeVar

T = TypeVar("T")

# Below this many rows, starting threads costs more than they save.
_MANY_ROWS = 20_000


def in_parallel(work: Callable[[int], T], n_columns: int, n_rows: int) -> list[T]:
    """The results in order. Of several errors, the first column's is raised."""
    if n_rows < _MANY_ROWS or n_columns < 2:
        return list(map(work, range(n_columns)))
    with ThreadPoolExecutor(min(cpu_count() or 1, 8)) as pool:
        return list(pool.map(work, range(n_columns)))
