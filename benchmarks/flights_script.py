"""What a user would write without rulegen: pandas, scikit-learn and m2cgen.

    python benchmarks/flights_script.py build DATA FOLDER
    python benchmarks/flights_script.py predict DATA FOLDER

It leaves out the tail number, whose 4,043 values would each be a column, and the
timestamp. rulegen learns from both.
"""

import pickle
import sys
from pathlib import Path

import pandas as pd

UNUSED = ["late", "tailnum", "time_hour"]
ALPHAS = [1e-5, 3e-5, 1e-4, 3e-4, 1e-3]


def build(table: pd.DataFrame, folder: Path) -> None:
    import m2cgen
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.tree import DecisionTreeClassifier

    search = GridSearchCV(
        DecisionTreeClassifier(random_state=0),
        {"ccp_alpha": ALPHAS},
        cv=KFold(5, shuffle=True, random_state=0),
        n_jobs=-1,
    ).fit(pd.get_dummies(table.drop(columns=UNUSED)), table["late"])
    tree = search.best_estimator_
    (folder / "peer.py").write_text(m2cgen.export_to_python(tree))
    (folder / "peer.pickle").write_bytes(pickle.dumps(tree))
    print(f"{tree.get_n_leaves()} leaves, accuracy {search.best_score_:.4f}")


def predict(table: pd.DataFrame, folder: Path) -> None:
    tree = pickle.loads((folder / "peer.pickle").read_bytes())
    inputs = pd.get_dummies(table.drop(columns=UNUSED))
    inputs = inputs.reindex(columns=tree.feature_names_in_, fill_value=False)
    table["prediction"] = tree.predict(inputs)
    table.to_csv(folder / "peer.csv", index=False)


if __name__ == "__main__":
    job, data, folder = sys.argv[1:]
    {"build": build, "predict": predict}[job](pd.read_csv(data), Path(folder))
