"""Options that name classes: the positive class and class weights."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np

from rulegen.errors import RulegenError
from rulegen.options.training import Settings
from rulegen.routes import Array
from rulegen.table.encoded import Dataset
from rulegen.tree.columns import Target


def make_target(data: Dataset, settings: Settings) -> Target:
    if len(data.classes) != 2:
        for name in ("positive", "cutoff"):
            if getattr(settings, name) is not None:
                held = f"has {len(data.classes)}" if data.classes else "is a number"
                raise RulegenError(
                    f'{name} is for a target of two classes, and "{data.target_name}" '
                    f"{held}. Remove the option."
                )
        return Target(data.target_name, data.classes)
    if settings.positive is None:
        # The rarer class; of two as common, the later.
        positive = int(2 * np.count_nonzero(data.target) <= len(data.target))
    else:
        positive = _class_named(data, settings.positive, "positive")
    cutoff = 0.5 if settings.cutoff is None else float(settings.cutoff)
    return Target(data.target_name, data.classes, positive, cutoff)


def row_weights(data: Dataset, settings: Settings) -> Array:
    """Each row's own weight times its class's; empty if there is neither."""
    given = settings.class_weight
    if given is None:
        return np.empty(0) if data.weights is None else data.weights
    if not data.classes:
        raise RulegenError(
            f'class_weight needs classes, and "{data.target_name}" is a number. '
            "Remove the option, or weigh rows with weight."
        )
    n_classes = len(data.classes)
    if isinstance(given, Mapping):
        by_class = np.ones(n_classes)
        for label, weight in given.items():
            if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
                raise RulegenError(
                    f"class_weight gives {label!r} the weight {weight!r}. "
                    "Give a number from 0."
                )
            by_class[_class_named(data, label, "class_weight")] = weight
    elif given == "balanced":
        by_class = len(data.target) / n_classes / np.bincount(data.target)
    else:
        raise RulegenError(
            f"class_weight cannot be {given!r}. Give a weight by class, or balanced."
        )
    weights: Array = by_class[data.target] * (
        1 if data.weights is None else data.weights
    )
    if not weights.any():
        raise RulegenError("class_weight leaves no row any weight. Give one above 0.")
    return weights


def _class_named(data: Dataset, name: object, option: str) -> int:
    """A class by its value, or as it is typed on the command line."""
    if name in data.classes:
        return data.classes.index(name)
    typed = [str(label).casefold() for label in data.classes]
    if typed.count(str(name).casefold()) == 1:
        return typed.index(str(name).casefold())
    known = ", ".join(map(repr, data.classes[:20]))
    raise RulegenError(
        f'{option} names {name!r}, which is no class of "{data.target_name}". '
        f"Use one of: {known}."
    )
