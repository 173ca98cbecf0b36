"""From whatever the user has to a checked model."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rulegen.errors import RulegenError
from rulegen.importers import nested
from rulegen.importers.assemble import assemble
from rulegen.importers.features import Feature, plain
from rulegen.importers.files import read_file
from rulegen.importers.libraries import class_name, is_sklearn, library_of
from rulegen.importers.lightgbm import read_lightgbm
from rulegen.importers.scikit import READERS, read_sklearn
from rulegen.importers.source import Front, Given, Source
from rulegen.importers.xgboost import read_xgboost
from rulegen.options.tables import Reading
from rulegen.table.cells import Values
from rulegen.table.frames import stand_in_names
from rulegen.table.kinds import typed
from rulegen.table.scoring import read_rows
from rulegen.table.sources import load
from rulegen.table.table import Site, Table
from rulegen.tree.columns import Label, Target
from rulegen.tree.model import TreeModel
from rulegen.tree.validate import validate

_BOOSTERS = {"lightgbm": read_lightgbm, "xgboost": read_xgboost}


@dataclass(frozen=True)
class Conversion:
    """The arguments of `rulegen.convert`, but for the model."""

    data: Any
    reading: Reading
    shorten: bool
    columns: Sequence[str] | None
    target: str
    classes: Sequence[Label] | None

    def run(self, fitted: Any) -> tuple[TreeModel, tuple[str, ...]]:
        """The model, and what its user should know."""
        if self.shorten and self.data is None:
            raise RulegenError(
                "Shortening needs DATA: the rows that must keep their path."
            )
        table = None if self.data is None else load(self.data, self.reading)
        model, notes = self._convert(fitted, table)
        validate(model, "The converted model")
        if table is not None:
            # Also shows, now and not at the first prediction, that the columns fit.
            rows = read_rows(table, model.columns, model.n_inputs, self.reading)
            if self.shorten:
                from rulegen.importers.shorten import shortened  # late: imports numba

                model = shortened(model, rows)
        return model, tuple(notes)

    def _convert(
        self, fitted: Any, table: Table | None
    ) -> tuple[TreeModel, Sequence[str]]:
        front = None
        if is_sklearn(fitted) and type(fitted).__name__ == "Pipeline":
            from rulegen.importers.pipelines import unpack  # late: imports SciPy

            _check_fitted(fitted)
            fitted, front = unpack(fitted)
        given = Given(library_of(self.data) == "scipy", self._categories())
        if front is not None:
            given = Given(front.is_sparse)
        source = _read(fitted, given)
        if not isinstance(source, Source):
            if self.classes is not None:
                raise RulegenError(
                    "A dictionary names its own classes. Leave them out."
                )
            return nested.read_nested(source, self.columns, self.target), [nested.NOTE]
        width = source.n_features
        front = front or Front([Feature(i) for i in range(width)], width, source.names)
        names = self._names(front, table)
        plain_inputs = (front.features[i] for i in source.booleans)
        booleans = {feature.source for feature in plain_inputs if not feature.steps}
        if table is not None:
            booleans |= _booleans(table, names, self.reading)
        target = self._target(source.classes)
        return assemble(source, front.features, names, booleans, target), source.notes

    def _categories(self) -> dict[int, list[Any]]:
        """Those of a pandas DataFrame's columns, by position."""
        dtypes = self.data.dtypes if library_of(self.data) == "pandas" else ()
        return {
            i: list(dtype.categories)
            for i, dtype in enumerate(dtypes)
            if hasattr(dtype, "categories")
        }

    def _names(self, front: Front, table: Table | None) -> Sequence[str]:
        if self.columns is not None:
            if len(self.columns) != front.width:
                raise RulegenError(
                    f"The model has {front.width} columns, and {len(self.columns)} "
                    "names were given. Name each one, in the order of training."
                )
            return list(map(str, self.columns))
        known = table.names if table is not None and table.naming == "own" else ()
        if front.names is None:
            return known if len(known) == front.width else stand_in_names(front.width)
        # LightGBM writes underscores for the spaces in a name.
        spaced = {name.replace(" ", "_"): name for name in known}
        exact = set(known)
        return [n if n in exact else spaced.get(n, n) for n in front.names]

    def _target(self, own: Sequence[Label]) -> Target:
        classes = tuple(own if self.classes is None else map(plain, self.classes))
        if len(classes) != len(own):
            raise RulegenError(
                f"The model has {len(own)} classes, and {len(classes)} were given."
            )
        types = set(map(type, classes))
        is_plain = len(types) <= 1 and types <= {str, int, float, bool}
        if not is_plain or list(classes) != sorted(set(classes)):
            raise RulegenError(
                "The classes must all be text, numbers or booleans, and in sorted order "
                "as a LabelEncoder has them."
            )
        return Target(self.target, classes, 1 if len(classes) == 2 else None)


def _read(fitted: Any, given: Given) -> Source | Mapping[Any, Any]:
    if isinstance(fitted, Mapping):
        return fitted
    if isinstance(fitted, str | os.PathLike):
        return read_file(Path(fitted), given)
    name, library = type(fitted).__name__, library_of(fitted)
    is_booster = library in _BOOSTERS and name.startswith(("Booster", "LGBM", "XGB"))
    if not is_booster and not (is_sklearn(fitted) and name in READERS):
        is_search = hasattr(fitted, "best_estimator_")
        raise RulegenError(
            f"{class_name(fitted)} is not a model that rulegen converts. "
            + "Convert its best_estimator_. " * is_search
            + "It takes scikit-learn's trees, forests and gradient boosting, LightGBM "
            "and XGBoost, each alone or at the end of a Pipeline, and nested dictionaries."
        )
    if name != "Booster":
        _check_fitted(fitted)
    return _BOOSTERS[library](fitted, given) if is_booster else read_sklearn(fitted)


def _check_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise RulegenError(f"The {class_name(estimator)} is not fitted yet.") from None


def _booleans(table: Table, names: Sequence[str], reading: Reading) -> set[int]:
    """The libraries read true as 1, which SQL engines will not compare with a number."""
    found = set()
    for position, name in enumerate(names if table.matrix is None else ()):
        for index in table.matches(name):
            # A column that has no one type is no boolean, and the model may not read it.
            with suppress(RulegenError):
                cells, _ = typed(table.cells(index), Site(table, name, []), reading)
                if isinstance(cells, Values) and {*map(type, cells.distinct)} == {bool}:
                    found.add(position)
    return found
