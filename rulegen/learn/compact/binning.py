"""Where the search may first cut an ordered column. Refitting then makes cuts exact."""

import numpy as np

from rulegen.routes import Array

N_QUANTILES = 48
# Each tail is halved again and again, down to this many rows.
TAIL_ROWS = 4
MAX_STEPS = 500


def bin_edges(column: Array, answers: Array) -> Array:
    """Quantiles of the rows and of the distinct values, finer in the tails."""
    order = column.argsort()[: np.count_nonzero(column == column)]
    known = column[order]
    is_last = np.append(known[1:] != known[:-1], False)[: len(known)]
    distinct: Array = known[is_last]  # but for the greatest
    if len(distinct) < 2 * N_QUANTILES:
        return distinct
    places = np.arange(1, N_QUANTILES) / N_QUANTILES
    tails = places[0] / 2.0 ** np.arange(1, 30)
    tails = tails[tails * len(known) >= TAIL_ROWS]
    edges: Array = np.unique(
        np.concatenate(
            (
                known[
                    (np.concatenate((tails, places, 1 - tails)) * len(known)).astype(
                        int
                    )
                ],
                distinct[(places * len(distinct)).astype(int)],
                _steps(known, answers[order], is_last),
            )
        )
    )
    return edges.compress(edges <= distinct[-1])


def _steps(known: Array, answers: Array, is_last: Array) -> Array:
    """The values after which the answer changes, if it is a step function of the column.

    A short step would be lost inside a bin.
    """
    changes = np.flatnonzero(answers[1:] != answers[:-1])
    if len(changes) > MAX_STEPS or not is_last[changes].all():
        return known[:0]
    n_unusual = len(answers) - np.unique(answers, return_counts=True)[1].max()
    return known[changes] if 2 * len(changes) <= n_unusual else known[:0]
