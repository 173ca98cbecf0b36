"""LightGBM's text format, which its objects also give."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rulegen.errors import RulegenError
from rulegen.importers.features import Feature, Lookup, Replace, codes, plain
from rulegen.importers.foreign import (
    ForeignModel,
    ForeignNode,
    ForeignTree,
    Given,
    Test,
    bit_set,
    check_shape,
)
from rulegen.tree.combine import Combine, Link

# LightGBM reads a number this close to 0 as 0.
_ZERO = float(np.float32(1e-35))
# The bits of a `decision_type`; the two above them say which values count as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NONE_MISSING, _ZERO_MISSING = 0, 1

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair"), "identity"),
    **dict.fromkeys(("quantile", "mape", "lambdarank", "rank_xendcg"), "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("binary", "cross_entropy"), "logistic"),
    "multiclass": "softmax",
}


def read_lightgbm(model: Any, given: Given) -> ForeignModel:
    booster = getattr(model, "booster_", model)
    foreign = read_text(booster.model_to_string(), given)
    if booster is model:
        return foreign
    classes = [plain(label) for label in getattr(model, "classes_", ())]
    return foreign.with_classes(classes, type(model).__name__)


def read_text(text: str, given: Given) -> ForeignModel:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    if not end:
        raise ValueError("it ends before its trees do")
    header, *trees = map(_fields, re.split(r"^Tree=\d+$", body, flags=re.MULTILINE))
    objective, *settings = header.get("objective", "custom").split()
    if objective not in _LINKS or "sqrt" in settings:
        name = objective + " with reg_sqrt" * ("sqrt" in settings)
        raise RulegenError(
            f"LightGBM's objective {name} is not supported. These are: "
            f"{', '.join(_LINKS)}."
        )
    link, n_scores = _LINKS[objective], int(header["num_tree_per_iteration"])
    scale = float(dict(s.split(":") for s in settings).get("sigmoid", 1))
    names = header["feature_names"].split(" ")
    categories = given.categories(names, len(names))
    inputs = _inputs(header["feature_infos"].split(" "), tail, categories)
    is_unnamed = names == [f"Column_{i}" for i in range(len(names))]
    reader = _TreeReader(inputs, scale, given.is_sparse)
    return ForeignModel(
        len(names),
        None if is_unnamed else names,
        [ForeignTree(reader.nodes(tree), i % n_scores) for i, tree in enumerate(trees)],
        Combine(
            "mean" if "average_output" in header else "sum",
            link,
            decision="largest" if link == "softmax" else "above",
        ),
        range({"binary": 2, "multiclass": n_scores}.get(objective, 0)),
    )


def _fields(block: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in block.split("\n"))
    return {key: value for key, _, value in pairs}


def _inputs(
    infos: Sequence[str], tail: str, categories: Collection[int]
) -> list[Feature]:
    """Each input as LightGBM's trees get it: a pandas category is its code."""
    features = [Feature(i) for i in range(len(infos))]
    stored = re.search(r"^pandas_categorical:(.*)$", tail, re.MULTILINE)
    lists = (json.loads(stored[1]) if stored else None) or []
    # The file has each pandas column's categories, but not which column that is.
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", tail, re.MULTILINE)
    coded = {i for i, info in enumerate(infos) if info[0] != "[" and info != "none"}
    places = sorted({*coded, *map(int, declared[1].split(",") if declared else ())})
    if lists and categories:
        places = sorted(categories)
    if lists and len(places) != len(lists):
        raise RulegenError(
            "The LightGBM model does not say which of its columns were pandas "
            "categories. Convert it in Python, with the training DataFrame as `data`."
        )
    for place, listed in zip(places, lists, strict=False):
        features[place] = features[place].then(codes(listed))
    for place in coded:
        # Its trees send right any code that they do not list, and so any other number.
        known = {code: code for code in map(int, infos[place].split(":")) if code >= 0}
        features[place] = features[place].then(Lookup(known, np.nan, -1))
    return features


class _TreeReader:
    def __init__(
        self, inputs: Sequence[Feature], scale: float, is_sparse: bool
    ) -> None:
        self._inputs, self._scale, self._is_sparse = inputs, scale, is_sparse
        self._numeric: dict[tuple[int, bool], Feature] = {}

    def nodes(self, tree: Mapping[str, str]) -> list[ForeignNode]:
        if tree.get("is_linear", "0") != "0":
            raise RulegenError(
                "LightGBM's linear_tree has a formula in each leaf, which is not "
                "supported. Fit without it."
            )

        def whole(key: str) -> list[int]:
            return list(map(int, tree.get(key, "").split()))

        n_splits = int(tree["num_leaves"]) - 1
        bounds, words = whole("cat_boundaries"), whole("cat_threshold")
        nodes = []
        for i, kind, threshold, *children in zip(
            whole("split_feature"),
            whole("decision_type"),
            map(float, tree.get("threshold", "").split()),
            whole("left_child"),
            whole("right_child"),
            strict=True,
        ):
            if not 0 <= i < len(self._inputs):
                raise ValueError(f"it has no feature {i}")
            if kind & _CATEGORICAL:
                start, stop = bounds[int(threshold)], bounds[int(threshold) + 1]
                test = Test(self._inputs[i], bit_set(words[start:stop]), False)
            else:
                test = self._comparison(i, kind, threshold)
            # Leaf k is written as ~k.
            left, right = (c if c >= 0 else n_splits + ~c for c in children)
            nodes.append(ForeignNode((), test, left, right))
        values = map(float, tree["leaf_value"].split())
        nodes += [ForeignNode((value * self._scale,)) for value in values]
        check_shape(nodes)
        return nodes

    def _comparison(self, i: int, kind: int, threshold: float) -> Test:
        missing = kind >> 2 & 3
        key = (i, missing == _ZERO_MISSING)
        if key not in self._numeric:
            zero = Replace(0.0, np.nan if key[1] else 0.0, _ZERO)
            # The entries of a sparse matrix are compared as they are.
            steps = () if self._is_sparse and not key[1] else (zero,)
            self._numeric[key] = self._inputs[i].then(*steps)
        # Where training had no missing value, one counts as 0.
        is_left = threshold >= 0 if missing == _NONE_MISSING else kind & _DEFAULT_LEFT
        return Test(self._numeric[key], threshold, bool(is_left))
