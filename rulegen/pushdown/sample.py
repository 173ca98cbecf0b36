"""The only values that leave a store: a bounded sample, and short lists of values.

Both are chosen by hashing values, so the order of the rows decides nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulegen.pushdown.source import Store
from rulegen.table.arrow import from_numpy, to_numpy

# A column of at most this many values has a bin for each.
MAX_BINS = 256
MAX_CATEGORIES = 10_000
# The least is well over MAX_CATEGORIES, so that a column which has a different value in
# each sampled row is either known whole or of no use.
SAMPLE_ROWS, LEAST_SAMPLE_ROWS, SAMPLE_CELLS = 200_000, 25_000, 2_500_000
_HASHES = 2**40
# Spark groups by at most 64 sets.
_SETS = 32


def draw(store: Store, rows: str, places: Sequence[int], n_rows: int) -> dict[int, Any]:
    """An Arrow array for each place, from the columns v0, v1 and so on of `rows`.

    Equal rows hash alike, so the sample is of distinct rows. One that repeats comes twice.
    """
    size = min(SAMPLE_ROWS, max(LEAST_SAMPLE_ROWS, SAMPLE_CELLS // len(places)))
    names = ", ".join(f"v{place}" for place in places)
    hashed = f"({store.syntax.hash.format(names)} & {_HASHES - 1})"
    share = size / n_rows
    while True:
        drawn = f"WHERE {hashed} < {int(share * _HASHES)} " if share < 1 else ""
        found = store.fetch(
            f"SELECT {names}, count(*) AS n FROM {rows} {drawn}GROUP BY {names}"
        )
        if share >= 1 or 2 * found.num_rows >= size:
            break
        share *= size / (found.num_rows + 3)
    found = found.sort_by([(name, "ascending") for name in found.column_names])
    twice = np.minimum(to_numpy(found["n"]), 2)
    found = found.take(from_numpy(np.arange(len(twice)).repeat(twice)))
    return {place: found[f"v{place}"].combine_chunks() for place in places}


def distinct_values(
    store: Store, rows: str, sample: Mapping[int, Any], most: Mapping[int, int]
) -> dict[int, tuple[Any, Any]]:
    """Each value and its number of rows, for the columns whose sample has at `most` values.

    Of a column that turns out to have more, there is one more than `most`.
    """
    places = [i for i, n in most.items() if pc.count_distinct(sample[i]).as_py() <= n]
    found = {}
    for start in range(0, len(places), _SETS):
        some = places[start : start + _SETS]
        names = [f"v{place}" for place in some]
        limit = sum(most[place] + 2 for place in some)
        counts = store.fetch(
            f"SELECT {', '.join(names)}, count(*) AS n FROM {rows} GROUP BY "
            f"GROUPING SETS ({', '.join(f'({name})' for name in names)}) LIMIT {limit}"
        )
        for place, name in zip(some, names, strict=True):
            own = counts.filter(counts[name].is_valid())
            if counts.num_rows == limit or own.num_rows > most[place]:
                own = store.fetch(
                    f"SELECT {name}, count(*) AS n FROM {rows} WHERE {name} IS NOT NULL "
                    f"GROUP BY {name} ORDER BY {store.syntax.hash.format(name)}, {name} "
                    f"LIMIT {most[place] + 1}"
                )
            own = own.sort_by(name)
            found[place] = own[name].combine_chunks(), own["n"].cast(pa.int64())
    return found
