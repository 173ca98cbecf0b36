"""What an ensemble means, written as plainly as possible."""

import math

from tests.support import probe_rows, walk


def scores(model, row):
    combine, classes = model.combine, model.target.classes
    shares = classes and combine.link == "identity"
    count = len(classes) if shares or combine.link == "softmax" else 1
    leaves = [m.tree.nodes[walk(m, row)].value for m in model.members]
    found = []
    for k in range(count):
        terms = [
            value[k if shares else 0]
            for value, tree in zip(leaves, model.trees, strict=True)
            if shares or tree.adds_to == k
        ]
        total, run = 0.0, combine.base[k] if combine.base else 0.0
        for i, term in enumerate(terms, start=1):
            run += term
            if i % 100 == 0 or i == len(terms):
                total, run = total + run, 0.0
        found.append(total / len(terms) if combine.method == "mean" else total)
    return found


def exp(x):
    return math.exp(min(max(x, -700), 700))


def answers(model, row):
    """The prediction and the probabilities."""
    combine, target, found = model.combine, model.target, scores(model, row)
    if not target.classes:
        (x,) = found
        return {"identity": x, "exp": exp(x), "logistic": 1 / (1 + exp(-x))}[
            combine.link
        ], None
    shares, best = found, found.index(max(found))
    if combine.link == "softmax":
        powers = [exp(x - max(found)) for x in found]
        shares = [power / math.fsum(powers) for power in powers]
    elif len(target.classes) == 2 and combine.decision != "largest":
        cutoff, x = target.cutoff, found[target.positive % len(found)]
        if combine.link == "logistic":
            cutoff = math.log(cutoff / (1 - cutoff))
            shares = [1 / (1 + exp(-x if k == target.positive else x)) for k in (0, 1)]
        passes = x > cutoff or (x == cutoff and combine.decision == "at_least")
        best = target.positive if passes else 1 - target.positive
    return target.classes[best], shares


def rows_of(model, most=150):
    rows = probe_rows(model)
    return rows[:: len(rows) // most + 1]
