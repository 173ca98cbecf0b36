"""XGBoost's JSON format, which its objects also give."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from rulegen.errors import RulegenError
from rulegen.importers.features import FLOAT32, Feature, Lookup, Replace, codes
from rulegen.importers.foreign import (
    ForeignModel,
    ForeignNode,
    ForeignTree,
    Given,
    Test,
    check_shape,
    require_one_output,
)
from rulegen.tree.combine import Combine, Link

Json = Mapping[str, Any]

_ERRORS = ("squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror")
_LINKS: dict[str, Link] = {
    **{f"reg:{name}": "identity" for name in (*_ERRORS, "quantileerror")},
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise"), "identity"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
}


def read_xgboost(model: Any, given: Given) -> ForeignModel:
    if type(model).__name__ == "Booster":
        return _bare(json.loads(model.save_raw("json"))["learner"], given, False)
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    if model.missing is not None and not math.isnan(model.missing):
        given = replace(given, markers=[*given.markers, model.missing])
    foreign = _read(learner, given, True)
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    return foreign.with_classes(classes, type(model).__name__)


def read_json(document: Json, given: Given) -> ForeignModel:
    """A file is read as the kind of object that saved it would read it."""
    learner = document["learner"]
    return _bare(learner, given, "scikit_learn" in learner["attributes"])


def _bare(learner: Json, given: Given, stops_early: bool) -> ForeignModel:
    """Without the estimator, which alone remembers `missing`."""
    foreign = _read(learner, given, stops_early)
    note = (
        "XGBoost does not record which number stood for a missing value. If one did, "
        "give it, as in --missing=-999."
    )
    return foreign if given.markers else replace(foreign, notes=[*foreign.notes, note])


def _read(learner: Json, given: Given, stops_early: bool) -> ForeignModel:
    booster, settings = learner["gradient_booster"], learner["learner_model_param"]
    objective = learner["objective"]["name"]
    if objective not in _LINKS:
        raise RulegenError(
            f"XGBoost's objective {objective} is not supported. These are: "
            f"{', '.join(_LINKS)}."
        )
    if booster["name"] not in ("gbtree", "dart"):
        raise RulegenError(f"XGBoost's booster {booster['name']} has no trees.")
    require_one_output(int(settings.get("num_target", 1)), "XGBoost model")
    model, link = booster.get("gbtree", booster)["model"], _LINKS[objective]
    n_classes, n_features = int(settings["num_class"]), int(settings["num_feature"])
    trees, notes = model["trees"], []
    best = learner["attributes"].get("best_iteration")
    if best is not None and stops_early:
        per_round = int(model["gbtree_model_param"]["num_parallel_tree"])
        trees = trees[: (int(best) + 1) * per_round * max(1, n_classes)]
    elif best is not None:
        notes.append(
            f"All rounds are kept, as in Booster.predict. For the best {int(best) + 1}, "
            f"convert booster[:{int(best) + 1}]."
        )
    names = learner.get("feature_names") or None
    if not (names or given.is_sparse or given.dtypes):
        notes.append(
            "Zeros count as numbers. If the model was fitted on a sparse matrix, where "
            "XGBoost takes them as missing, convert it in Python with that as `data`."
        )
    inputs = _inputs(model, names, n_features, given)
    # Dropout's weights stand beside the model in XGBoost 3.2, and inside it in 3.4.
    dropped = model.get("weight_drop") or booster.get("weight_drop")
    weights = _single(dropped or [1.0] * len(trees))
    types = learner.get("feature_types", ())
    return ForeignModel(
        n_features,
        names,
        [
            ForeignTree(_nodes(tree, inputs, weights[i]), model["tree_info"][i])
            for i, tree in enumerate(trees)
        ],
        Combine(
            "sum",
            link,
            _base(settings["base_score"], link, max(1, n_classes)),
            "largest" if link == "softmax" else "above",
        ),
        range(2 if objective == "binary:logistic" else n_classes),
        booleans=[i for i, kind in enumerate(types) if kind == "i"],
        notes=notes,
    )


def _single(numbers: Any) -> list[float]:
    """The file has the shortest digits that give each float32, not the float32 itself."""
    with np.errstate(over="ignore"):
        return list(map(float, np.array(numbers, np.float32, ndmin=1)))


def _base(text: str, link: Link, n_scores: int) -> tuple[float, ...]:
    """It is stored as a prediction, except under softmax."""
    base = _single(json.loads(text))
    if link == "logistic":
        base = [math.log(share / (1 - share)) for share in base]
    elif link == "exp":
        base = list(map(math.log, base))
    return tuple(base * (n_scores if len(base) == 1 else 1))


def _inputs(
    model: Json, names: Sequence[str] | None, n_features: int, given: Given
) -> dict[int, Feature]:
    """The inputs that are tested, as XGBoost's trees get them."""
    listed: dict[int, set[int]] = {}
    for tree in model["trees"]:
        for node, members in _category_sets(tree).items():
            listed.setdefault(tree["split_indices"][node], set()).update(members)
    stored = model.get("cats", {}).get("enc", [])
    gaps = [Replace(marker, np.nan) for marker in _single(given.markers)]
    categories, inputs = given.categories(names, n_features), {}
    for i in {i for tree in model["trees"] for i in tree["split_indices"]}:
        if not 0 <= i < n_features:
            continue
        # An entry that a sparse matrix lacks is missing, not 0.
        feature = Feature(i, (Replace(0.0, np.nan),) * given.is_sparse)
        own = stored[i] if stored else {}
        if i in listed and (known := _categories(own, categories.get(i))):
            feature = feature.then(codes(known), *gaps)
        elif i in listed:
            as_codes = Lookup({code: code for code in listed[i]}, np.nan, -1)
            feature = feature.then(*gaps, as_codes)
        else:
            feature = feature.then(FLOAT32, *gaps)
        inputs[i] = feature
    return inputs


def _categories(stored: Json, known: Sequence[Any] | None) -> Sequence[Any] | None:
    """From version 3.1, a model holds the categories of its pandas columns."""
    values: list[int] = stored.get("values", [])
    if not values or "offsets" not in stored:
        return values or known
    if all(0 <= byte < 128 for byte in values):
        return [bytes(values[a:b]).decode() for a, b in pairwise(stored["offsets"])]
    # It counts characters and stores bytes, so the end of such text is lost.
    if known is None or len(known) != len(stored["offsets"]) - 1:
        raise RulegenError(
            "XGBoost does not store categories beyond ASCII intact. Convert the model "
            "in Python, with the training DataFrame as `data`."
        )
    return known


def _category_sets(tree: Json) -> dict[int, frozenset[int]]:
    keys = ("categories_nodes", "categories_segments", "categories_sizes")
    return {
        node: frozenset(tree["categories"][start : start + size])
        for node, start, size in zip(*(tree.get(key, ()) for key in keys), strict=True)
    }


def _nodes(
    tree: Json, inputs: Mapping[int, Feature], weight: float
) -> list[ForeignNode]:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise RulegenError(
            'XGBoost\'s multi_strategy="multi_output_tree" is not supported. Fit with '
            '"one_output_per_tree".'
        )
    sets, nodes = _category_sets(tree), []
    fields = zip(
        tree["split_indices"],
        _single(tree["split_conditions"]),
        map(bool, tree["default_left"]),
        tree["left_children"],
        tree["right_children"],
        strict=True,
    )
    for node, (i, number, default_left, left, right) in enumerate(fields):
        if left == -1:
            nodes.append(ForeignNode((number * weight,)))
        elif node in sets:
            # The listed categories go right.
            test = Test(inputs[i], sets[node], not default_left)
            nodes.append(ForeignNode((), test, right, left))
        else:
            # Left is strictly below.
            test = Test(inputs[i], math.nextafter(number, -math.inf), default_left)
            nodes.append(ForeignNode((), test, left, right))
    check_shape(nodes)
    return nodes
