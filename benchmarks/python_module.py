"""Time for one row, from a dict to a label: our module against m2cgen's.

    python benchmarks/python_module.py FOLDER

FOLDER holds index.csv (name, task, target) and NAME.csv.gz for each table. Both sides
grow a tree of depth 8. m2cgen takes a list of numbers, so its time includes picking them
from the dict, one-hot for categories, and choosing the likeliest class.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import m2cgen
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulegen

Scorer = Callable[[dict[str, Any]], object]
DEPTH, ROWS, REPEATS = 8, 2000, 40


def function(source: str, name: str) -> Any:
    module: dict[str, Any] = {"__name__": "generated"}
    exec(source, module)
    return module[name]


def m2cgen_scorer(inputs: pd.DataFrame, target: Any, task: str) -> Scorer:
    numbers = list(inputs.select_dtypes(["number", "bool"]))
    dummies = [
        (name, value)
        for name in inputs.columns.difference(numbers)
        for value in inputs[name].dropna().unique()
    ]
    columns = [inputs[name] for name in numbers]
    columns += [inputs[name] == value for name, value in dummies]
    grower = DecisionTreeRegressor if task == "regression" else DecisionTreeClassifier
    tree = grower(max_depth=DEPTH, random_state=0)
    tree.fit(pd.concat(columns, axis=1).to_numpy(float), target)
    # Generated, as ours is, so that a table pays for no step that it does not need.
    vector = "[row[name] for name in NUMBERS]" if numbers else ""
    if dummies:
        vector += " + " * bool(numbers) + "[row[name] == v for name, v in DUMMIES]"
    is_number = task == "regression"
    answer = "scores" if is_number else "CLASSES[scores.index(max(scores))]"
    source = f"""{m2cgen.export_to_python(tree)}
NUMBERS, DUMMIES = {numbers!r}, {dummies!r}
CLASSES = {[] if is_number else tree.classes_.tolist()!r}
def predict(row):
    scores = score({vector})
    return {answer}
"""
    scorer: Scorer = function("from math import inf\n" + source, "predict")
    return scorer


def nanoseconds(scorers: list[Scorer], rows: list[Any]) -> list[float]:
    """The best of several passes, taken in turns so that both meet the same noise."""
    best = [float("inf")] * len(scorers)
    for _ in range(REPEATS):
        for i, scorer in enumerate(scorers):
            start = time.perf_counter_ns()
            for row in rows:
                scorer(row)
            best[i] = min(best[i], (time.perf_counter_ns() - start) / len(rows))
    return best


def tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame, str, str]]:
    for entry in pd.read_csv(folder / "index.csv").to_dict("records"):
        table = pd.read_csv(folder / f"{entry['name']}.csv.gz")
        yield entry["name"], table, entry["target"], entry["task"]
    # The closest case: we check every column that the tree reads, and it reads them all.
    noise = np.random.default_rng(0).normal(size=(20_000, 50))
    table = pd.DataFrame(noise).add_prefix("x").assign(y=noise.sum(axis=1))
    yield "sum of 50 floats", table, "y", "regression"


def main(folder: Path) -> None:
    print("| table | categories | rulegen, ns | m2cgen, ns | ratio |\n|-|-|-|-|-|")
    for name, table, target, task in tables(folder):
        inputs = table.drop(columns=target)
        model = rulegen.train(
            table,
            target=target,
            task=task,
            algorithm="cart",
            prune="none",
            max_depth=DEPTH,
        )
        scorers = [
            function(model.to_python(), "predict"),
            m2cgen_scorer(inputs, table[target], task),
        ]
        ours, theirs = nanoseconds(scorers, inputs.head(ROWS).to_dict("records"))
        texts = inputs.select_dtypes(exclude=["number", "bool"]).shape[1]
        share = f"{texts} of {inputs.shape[1]}"
        print(f"| {name} | {share} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
