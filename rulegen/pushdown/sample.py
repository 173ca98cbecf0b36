"""The only values that leave a store: a bounded sample, and short lists of values.

Both are chosen by hashing values, so the order of the rows decides nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from rulegen.pushdown.source import Store
from rulegen.table.arrow import from_numpy, to_numpy

# A column of at most this many values has a bin for each.
MAX_BINS = 256
MAX_CATEGORIES = 10_000
# The least is well over MAX_CATEGORIES, so that a column which has a different value in
# each sampled row is either known whole or of no use.
SAMPLE_ROWS, LEAST_SAMPLE_ROWS, SAMPLE_CELLS = 100_000, 25_000, 2_500_000
_HASHES = 2**40
# Spark takes at most 64 columns in grouping sets.
_COLUMNS_AT_ONCE = 32
# The most combinations of values that are expected in one set.
_CELLS = 4_096


class Drawn(NamedTuple):
    # An Arrow array for each of the store's columns that was asked for.
    columns: dict[int, Any]
    # How many of the table's rows these stand for, judged by the share of hashes drawn.
    n_represented: float


def draw(store: Store, rows: str, places: Sequence[int]) -> Drawn:
    """From the columns v0, v1 and so on of `rows`.

    Equal rows hash alike, so the sample is of distinct rows. One that repeats comes twice.
    """
    size = min(SAMPLE_ROWS, max(LEAST_SAMPLE_ROWS, SAMPLE_CELLS // len(places)))
    names = ", ".join(f"v{place}" for place in places)
    hashed = f"({store.syntax.hash.format(names)} & {_HASHES - 1})"
    share = size / store.n_rows
    while True:
        drawn = f"WHERE {hashed} < {int(share * _HASHES)} " if share < 1 else ""
        found = store.fetch(
            f"SELECT {names}, count(*) AS n FROM {rows} {drawn}GROUP BY {names}"
        )
        if share >= 1 or 2 * found.num_rows >= size:
            break
        share *= size / (found.num_rows + 3)
    found = found.sort_by([(name, "ascending") for name in found.column_names])
    counts = to_numpy(found["n"])
    found = found.take(from_numpy(np.arange(len(counts)).repeat(counts.clip(max=2))))
    columns = {place: found[f"v{place}"].combine_chunks() for place in places}
    return Drawn(columns, int(counts.sum()) / min(share, 1))


def distinct_values(
    store: Store, rows: str, sample: Drawn, most: Mapping[int, int]
) -> dict[int, tuple[Any, Any]]:
    """Each value and its number of rows, for the columns whose sample has at `most` values.

    Of a column that turns out to have more, there is one more than `most`.
    """
    sizes = {i: pc.count_distinct(sample.columns[i]).as_py() for i in most}
    places = sorted((i for i in most if sizes[i] <= most[i]), key=sizes.__getitem__)
    found = {}
    for start in range(0, len(places), _COLUMNS_AT_ONCE):
        some = places[start : start + _COLUMNS_AT_ONCE]
        sets = _sets({f"v{place}": sizes[place] + 1 for place in some})
        limit = sum(most[place] for place in some) + 2 * _CELLS * len(sets)
        counts = store.fetch(
            f"SELECT {', '.join(sets)}, count(*) AS n FROM {rows} GROUP BY "
            f"GROUPING SETS (({'), ('.join(sets)})) LIMIT {limit}"
        )
        for place in some:
            name = f"v{place}"
            own = _by_value(counts, name)
            if counts.num_rows == limit or len(own[0]) > most[place]:
                query = (
                    f"SELECT {name}, count(*) AS n FROM {rows} WHERE {name} IS NOT NULL "
                    f"GROUP BY {name} ORDER BY {store.syntax.hash.format(name)}, {name} "
                    f"LIMIT {most[place] + 1}"
                )
                own = _by_value(store.fetch(query), name)
            found[place] = own
    return found


def _sets(sizes: Mapping[str, int]) -> list[str]:
    """Lists of columns to group by together, which costs about as much as one of them."""
    sets, cells = list[list[str]](), _CELLS + 1
    for name, size in sizes.items():
        if (cells := cells * size) > _CELLS:
            sets.append([])
            cells = size
        sets[-1].append(name)
    return [", ".join(names) for names in sets]


def _by_value(counts: Any, name: str) -> tuple[Any, Any]:
    counts = counts.filter(counts[name].is_valid())
    values = pc.unique(counts[name]).sort()
    which = to_numpy(pc.index_in(counts[name], values))
    return values, np.bincount(which, to_numpy(counts["n"]), len(values)).astype(int)
