"""Exact training on 1,000,000 x 20 to depth 8, against scikit-learn and LightGBM.

    python benchmarks/training.py

Peak memory is what NumPy allocates during the call; the kernels allocate nothing.
"""

import tracemalloc

import lightgbm
import numpy as np
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from timing import best_time, compare

import rulegen

ROWS, COLUMNS, DEPTH = 1_000_000, 20, 8


def one_lightgbm_tree(x, y):
    options = {"objective": "binary", "max_depth": DEPTH, "num_leaves": 2**DEPTH}
    return lightgbm.train(options | {"verbose": -1}, lightgbm.Dataset(x, y), 1)


def run(job, x, y, peer, **others):
    def train():
        return rulegen.train(x, y, algorithm="cart", prune="none", max_depth=DEPTH)

    train()  # compiles or loads the kernels
    tracemalloc.start()
    train()
    peak = tracemalloc.get_traced_memory()[1] / x.size
    tracemalloc.stop()
    ours, model = best_time(train)
    theirs, tree = best_time(lambda: peer(max_depth=DEPTH, random_state=0).fit(x, y))
    times = {
        name: best_time(lambda fit=fit: fit(x, y))[0] for name, fit in others.items()
    }
    compare(job, ours, sklearn=theirs, **times)
    ours, theirs = (best_time(lambda m=m: m.predict(x))[0] for m in (model, tree))
    compare("  predict", ours, sklearn=theirs)
    # A row is elsewhere if it is not in the scikit-learn leaf that most of its rule is in.
    pairs, counts = np.unique(
        [model.rule(x), tree.apply(x)], axis=1, return_counts=True
    )
    together = np.zeros(model.n_leaves + 1, int)
    np.maximum.at(together, pairs[0], counts)
    print(
        f"    {model.n_leaves} leaves against {tree.get_n_leaves()}, "
        f"{len(x) - together.sum()} rows elsewhere; peak {peak:.1f} bytes a cell"
    )


def run_small():
    """What a grid search over a small table pays for each fit."""
    x, y = load_iris(return_X_y=True)
    ours = best_time(lambda: rulegen.train(x, y, algorithm="cart", prune="none"), 500)
    theirs = best_time(lambda: DecisionTreeClassifier().fit(x, y), 500)
    compare("150 rows", ours[0], sklearn=theirs[0])


def main():
    run_small()
    x, y = make_classification(ROWS, COLUMNS, n_informative=10, random_state=0)
    classifier = DecisionTreeClassifier
    run(
        "float32, two classes",
        x.astype("f4"),
        y,
        classifier,
        LightGBM=one_lightgbm_tree,
    )
    run("float64, two classes", x, y, classifier)
    x, y = make_classification(
        ROWS, COLUMNS, n_informative=10, n_classes=10, random_state=0
    )
    run("float32, ten classes", x.astype("f4"), y, classifier)
    x, y = make_friedman1(ROWS, COLUMNS, noise=1, random_state=0)
    run("float32, regression", x.astype("f4"), y, DecisionTreeRegressor)


if __name__ == "__main__":
    main()
