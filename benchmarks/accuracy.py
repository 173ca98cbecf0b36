"""Score against number of rules, by five folds, beside the peers' published figures.

    python benchmarks/accuracy.py FOLDER [--plot FILE] [--speed]

FOLDER holds index.csv (name, task, target), NAME.csv.gz for each table, and peers.csv
(table, peer, score, leaves). Row i is in fold i % 5. Scores are means over the tables,
and leaves geometric means. `--speed` also times scikit-learn's GridSearchCV over 20
values of ccp_alpha on each table, and one depth-8 fit of 1,000,000 x 20.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from timing import best_time, compare

import rulegen

# Two peers took too long on this table to have a figure for it.
LEFT_OUT = {"eucalyptus"}


def read(path):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def by_folds(table, target, **options):
    """The mean over five folds of each score, the leaves and the seconds."""
    folds, results = np.arange(len(table)) % 5, []
    for fold in range(5):
        start = time.perf_counter()
        model = rulegen.train(table[folds != fold], target, **options)
        seconds = time.perf_counter() - start
        scores = model.evaluate(table[folds == fold])
        results.append(
            {key: scores.get(key) for key in ("auc", "brier")}
            | {"score": scores.get("accuracy", scores.get("r2"))}
            | {"leaves": model.n_leaves, "fit_s": seconds}
        )
    return pd.DataFrame(results, dtype=float).mean().to_dict()


def grid_search(table, target, task, **options):
    """scikit-learn's usual way to choose a size, on one-hot columns."""
    peer = DecisionTreeRegressor if task == "regression" else DecisionTreeClassifier
    x, y = pd.get_dummies(table.drop(columns=target)).astype("f4"), table[target]
    path = peer(random_state=0).cost_complexity_pruning_path(x, y).ccp_alphas
    path = path[path > 1e-12]
    grid = {"ccp_alpha": np.geomspace(path.min(), path.max(), 20)}
    folds = KFold(5, shuffle=True, random_state=0)
    return lambda: GridSearchCV(peer(random_state=0), grid, cv=folds, **options).fit(
        x, y
    )


def summary(results):
    def geometric_mean(leaves):
        return np.exp(np.log(leaves).mean())

    return results.groupby(["task", "peer"]).agg(
        tables=("table", "size"),
        score=("score", "mean"),
        leaves=("leaves", geometric_mean),
    )


def plot(means, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for panel, (task, rows) in zip(axes, means.groupby("task"), strict=True):
        for (_, peer), row in rows.iterrows():
            panel.scatter(row.leaves, row.score, c="C3" if "rulegen" in peer else "C0")
            panel.annotate(
                peer, (row.leaves, row.score), (4, 4), textcoords="offset points"
            )
        panel.set(
            xscale="log",
            xlabel="rules",
            ylabel="R²" if task == "regression" else "accuracy",
        )
        panel.margins(0.2)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", default="accuracy.png")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    index = pd.read_csv(arguments.folder / "index.csv")
    ours = []
    for name, task, target in index[["name", "task", "target"]].itertuples(index=False):
        table = read(arguments.folder / f"{name}.csv.gz")
        for algorithm in ("compact", "cart"):
            figures = by_folds(table, target, task=task, algorithm=algorithm)
            ours.append({"table": name, "peer": f"rulegen {algorithm}", **figures})
            print(
                name,
                algorithm,
                "{score:.4f} / {leaves:.1f}".format(**figures),
                flush=True,
            )
        if arguments.speed:
            seconds = best_time(partial(rulegen.train, table, target, task=task), 3)[0]
            search = grid_search(table, target, task, n_jobs=-1)
            compare(f"  {name}", seconds, GridSearchCV=best_time(search, 2)[0])
    results = pd.concat(
        [pd.read_csv(arguments.folder / "peers.csv"), pd.DataFrame(ours)]
    )
    results = results[
        ~results.table.isin(LEFT_OUT) & (results.peer != "sklearn_default")
    ]
    means = summary(results.merge(index, left_on="table", right_on="name"))
    print(means.round({"score": 4, "leaves": 1}))
    plot(means, arguments.plot)
    if arguments.speed:
        x, y = make_classification(1_000_000, 20, n_informative=10, random_state=0)
        peer = best_time(lambda: DecisionTreeClassifier(max_depth=8).fit(x, y))[0]
        compare(
            "1,000,000 x 20", best_time(lambda: rulegen.train(x, y), 1)[0], sklearn=peer
        )


if __name__ == "__main__":
    main()
