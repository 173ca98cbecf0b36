"""How well a model does on rows whose target is known."""

import math
from typing import Any

import numpy as np

from rulegen.outcomes import Outcomes, decided
from rulegen.predictor import Predictor
from rulegen.routes import Array
from rulegen.table.encoded import Rows
from rulegen.tree.columns import Target
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import Counts

Scores = dict[str, Any]


def score(model: TreeModel, rows: Rows) -> Scores:
    return _score_outcomes(_truth(rows), *Predictor(model).outcomes(rows))


def score_answers(target: Target, truth: Array, values: Array, leaves: Array) -> Scores:
    """Scores when row i is answered by `values[leaves[i]]`. Every row counts once."""
    return _score_outcomes(truth, decided(target, values), leaves)


def _score_outcomes(truth: Array, outcomes: Outcomes, leaves: Array) -> Scores:
    target, values = outcomes.target, outcomes.values
    if not target.classes:
        return _regression_scores(truth, values[leaves, 0])
    n_classes = len(target.classes)
    predicted = outcomes.classes[leaves]
    # A class that training did not have is -1. It gets the extra, last row.
    cells = (truth.astype(np.int64) % (n_classes + 1)) * n_classes + predicted
    confusion = np.bincount(cells, minlength=(n_classes + 1) * n_classes)
    confusion = confusion.reshape(-1, n_classes)
    right, actual, chosen = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    scores: Scores = {
        "rows": len(truth),
        "accuracy": _share(right.sum(), len(truth)),
        "error_rate": _share(len(truth) - right.sum(), len(truth)),
        "baseline": _share(actual[:-1].max(), len(truth)),
        "classes": [
            {
                "class": label,
                "precision": _share(right[k], chosen[k]),
                "recall": _share(right[k], actual[k]),
                "f1": _share(2 * right[k], actual[k] + chosen[k]),
                "rows": int(actual[k]),
            }
            for k, label in enumerate(target.classes)
        ],
        "confusion": confusion[:-1].tolist(),
        "unknown_class_rows": int(actual[-1]),
    }
    if target.positive is not None:
        scores["positive"] = target.classes[target.positive]
        risks = values[:, target.positive]
        scores |= _ranking_scores(truth == target.positive, risks, leaves)
    return scores


def _ranking_scores(is_positive: Array, risks: Array, leaves: Array) -> Scores:
    brier = float(np.mean((risks[leaves] - is_positive) ** 2))
    levels, level_of = np.unique(risks, return_inverse=True)
    positives = np.bincount(level_of[leaves[is_positive]], minlength=len(levels))
    negatives = np.bincount(level_of[leaves[~is_positive]], minlength=len(levels))
    if not positives.any() or not negatives.any():
        return {"auc": None, "ks": None, "brier": brier}
    positives, negatives = positives / positives.sum(), negatives / negatives.sum()
    # AUC = P(a positive row outranks a negative one), with a tie as one half.
    auc = positives @ (negatives.cumsum() - negatives / 2)
    ks = np.abs(positives.cumsum() - negatives.cumsum()).max()
    return {"auc": float(auc), "ks": float(ks), "brier": brier}


def _regression_scores(truth: Array, predicted: Array) -> Scores:
    scale = binary_scale(np.append(truth, predicted))
    truth, errors = truth / scale, truth / scale - predicted / scale
    squared = float(np.mean(errors**2))
    return {
        "rows": len(truth),
        "r2": 1 - squared / float(truth.var()) if np.ptp(truth) > 0 else None,
        "rmse": math.sqrt(squared) * scale,
        "mae": float(np.abs(errors).mean()) * scale,
    }


def binary_scale(numbers: Array) -> float:
    """A power of two to divide by, without rounding, so that squares stay in range."""
    largest = max(float(numbers.max()), -float(numbers.min()))
    return math.ldexp(1.0, math.frexp(largest)[1] - 1)


def node_counts(model: TreeModel, rows: Rows) -> tuple[Counts, ...]:
    """The rows that pass through each node."""
    leaves, truth = Predictor(model).leaves(rows), _truth(rows)
    ones = np.ones(len(leaves))
    sizes = _node_sums(model, leaves, ones).astype(int).tolist()
    if model.target.classes:
        n_classes = len(model.target.classes)
        by_class = [_node_sums(model, leaves, truth == k) for k in range(n_classes)]
        class_rows = np.array(by_class, int).T.tolist()
        return tuple(
            Counts(n, tuple(classes), float(n))
            for n, classes in zip(sizes, class_rows, strict=True)
        )
    scale = binary_scale(truth)
    centred = truth / scale - np.mean(truth / scale)
    sums, squares = (_node_sums(model, leaves, centred**power) for power in (1, 2))
    return tuple(
        Counts(
            n, (), float(n), scale * max(0, q / n - (s / n) ** 2) ** 0.5 if n else None
        )
        for n, s, q in zip(sizes, sums.tolist(), squares.tolist(), strict=True)
    )


def node_means(model: TreeModel, rows: Rows) -> tuple[float | None, ...]:
    """The mean of a numeric target in each node; None where no row passes."""
    leaves = Predictor(model).leaves(rows)
    sizes = _node_sums(model, leaves, np.ones(len(leaves))).tolist()
    sums = _node_sums(model, leaves, _truth(rows)).tolist()
    return tuple(map(_share, sums, sizes))


def _node_sums(model: TreeModel, leaves: Array, amounts: Array) -> Array:
    nodes = model.tree.nodes
    sums = np.bincount(leaves, amounts, len(nodes)).tolist()
    for index in reversed(range(len(nodes))):
        for child in nodes[index].children:
            sums[index] += sums[child]
    return np.array(sums)


def _truth(rows: Rows) -> Array:
    assert rows.target is not None
    return rows.target


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
