"""The routing kernels against each split's own `branch`, on each of their paths."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import rulegen


def rule_by_walking(model, row):
    tree, index = model.ir.tree, 0
    while (node := tree.nodes[index]).split:
        value = row[model.ir.columns[node.split.column].position]
        index = node.children[node.split.branch(None if pd.isna(value) else value)]
    return tree.rule_numbers[index]


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
@pytest.mark.parametrize("n_values", [2, 60, 61, 62, 63, 70])
def test_categories_on_either_side_of_what_fits_in_bits(algorithm, n_values):
    random = np.random.default_rng(n_values)
    names = [f"v{i:02}" for i in range(n_values)]
    table = pd.DataFrame({"c": random.choice(names, 900), "x": random.random(900)})
    y = random.random(900) < 0.5
    model = rulegen.train(table, y, algorithm=algorithm, prune="none", max_depth=9)
    numbers = (-np.inf, -5, 0.3, 0.6, 1e300, np.nan)
    rows = [(name, x) for name in (*names, "unseen", None) for x in numbers]
    probe = pd.DataFrame(rows, columns=["c", "x"])
    expected = [rule_by_walking(model, row) for row in rows]
    assert model.rule(probe).tolist() == expected
    assert [model.rule(probe[i : i + 1])[0] for i in (0, -20, -9)] == [
        expected[i] for i in (0, -20, -9)
    ]


@pytest.mark.parametrize("density", [0.01, 0.3])
def test_a_sparse_row_leaves_nothing_behind_for_the_next(density):
    x = scipy.sparse.random(400, 300, density, "csr", random_state=0)
    y = np.random.default_rng(0).random(400) < 0.5
    model = rulegen.train(x, y, algorithm="cart", prune="none")
    assert model.rule(x).tolist() == [rule_by_walking(model, r) for r in x.toarray()]
