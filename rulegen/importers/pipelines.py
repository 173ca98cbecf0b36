"""scikit-learn's transformers as features of the raw columns.

Each repeats the arithmetic of its `transform`, operation for operation.
"""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from rulegen.errors import RulegenError
from rulegen.importers.features import (
    Array,
    Feature,
    Lookup,
    Pick,
    Replace,
    Rising,
    is_missing,
    plain,
)
from rulegen.importers.libraries import class_name, is_sklearn
from rulegen.importers.source import Front


@dataclass(frozen=True)
class Flow:
    """The table between two steps."""

    features: Sequence[Feature]
    is_sparse: bool = False


def unpack(pipeline: Any) -> tuple[Any, Front | None]:
    """The final estimator, and the steps before it if there are any."""
    *steps, estimator = _steps(pipeline)
    if not steps:
        return estimator, None
    _check_supported(steps[0])
    width = steps[0].n_features_in_
    flow = Flow([Feature(i) for i in range(width)])
    for step in steps:
        flow = _through(step, flow)
    names = getattr(steps[0], "feature_names_in_", None)
    names = None if names is None else list(names)
    return estimator, Front(flow.features, width, names, flow.is_sparse)


def _steps(step: Any) -> list[Any]:
    """With pipelines taken apart, and without steps that do nothing."""
    if is_sklearn(step) and type(step).__name__ == "Pipeline":
        return [inner for _, outer in step.steps for inner in _steps(outer)]
    return [] if step is None or step == "passthrough" else [step]


def _check_supported(step: Any) -> None:
    if not is_sklearn(step) or type(step).__name__ not in _TRANSFORMERS:
        raise RulegenError(
            f"The pipeline step {class_name(step)} cannot become tests on the raw "
            "columns, as encoders, SimpleImputer and the linear scalers can. Apply it "
            "beforehand, and convert the rest of the pipeline."
        )


def _through(transformer: Any, flow: Flow) -> Flow:
    for step in _steps(transformer):
        _check_supported(step)
        flow = _TRANSFORMERS[type(step).__name__](step, flow)
    return flow


def _column_transformer(transformer: Any, flow: Flow) -> Flow:
    features: list[Feature] = []
    for name, step, _ in transformer.transformers_:
        places = transformer._transformer_to_input_indices[name]
        if step == "drop" or not len(places):
            continue
        part = _through(
            step, replace(flow, features=[flow.features[i] for i in places])
        )
        weight = (transformer.transformer_weights or {}).get(name)
        if weight is not None:
            if not weight > 0:
                raise RulegenError(
                    f"The transformer weight of {name!r} is not above 0."
                )
            part = _scaled(part, (np.multiply, weight))
        features += part.features
    return Flow(features, transformer.sparse_output_)


def _function(transformer: Any, flow: Flow) -> Flow:
    """scikit-learn fits "passthrough" as a function transformer with no function."""
    if transformer.func is not None:
        name = getattr(transformer.func, "__name__", type(transformer.func).__name__)
        raise RulegenError(
            f"The pipeline step FunctionTransformer({name}) cannot become tests on the "
            "raw columns. Apply it beforehand, and convert the rest of the pipeline."
        )
    return flow


def _scaled(flow: Flow, *operations: tuple[Callable[..., Array], Any]) -> Flow:
    """Each operation has one number for each feature, or one for all, or None to skip."""
    features = list(flow.features)
    for operation, numbers in operations:
        if numbers is not None:
            each = np.broadcast_to(numbers, len(features)).tolist()
            features = [
                feature.then(Rising(partial(_operate, operation, number)))
                for feature, number in zip(features, each, strict=True)
            ]
    return replace(flow, features=features)


def _operate(operation: Callable[..., Array], number: float, values: Array) -> Array:
    return operation(values, number)


def _standardised(flow: Flow, centre: Array | None, scale: Array | None) -> Flow:
    if flow.is_sparse and scale is not None:
        return _scaled(flow, (np.multiply, 1 / scale))
    return _scaled(flow, (np.subtract, centre), (np.divide, scale))


def _clipped(scaler: Any, flow: Flow, low: float, high: float) -> Flow:
    clips = getattr(scaler, "clip", False)
    return _scaled(flow, (np.maximum, low), (np.minimum, high)) if clips else flow


def _min_max(scaler: Any, flow: Flow) -> Flow:
    flow = _scaled(flow, (np.multiply, scaler.scale_), (np.add, scaler.min_))
    return _clipped(scaler, flow, *scaler.feature_range)


def _imputer(imputer: Any, flow: Flow) -> Flow:
    # A column that was empty in training has no statistic, and is dropped.
    features = [
        feature.then(Replace(imputer.missing_values, plain(value)))
        for feature, value in zip(flow.features, _statistics(imputer), strict=True)
        if imputer.keep_empty_features or value == value
    ]
    if imputer.add_indicator:
        features += _indicator(imputer.indicator_, flow).features
    return replace(flow, features=features)


def _statistics(imputer: Any) -> list[Any]:
    """As `transform` casts them, which is to the type of the training table."""
    dtype = getattr(imputer, "_fill_dtype", imputer.statistics_.dtype)
    return [v if v != v else np.array(v, dtype)[()] for v in imputer.statistics_]


def _indicator(indicator: Any, flow: Flow) -> Flow:
    marker = plain(indicator.missing_values)
    is_nan = is_missing(marker)
    flag = Lookup({} if is_nan else {marker: 1}, is_nan, 0)
    features = [flow.features[i].then(flag) for i in indicator.features_]
    is_sparse = flow.is_sparse if indicator.sparse == "auto" else indicator.sparse
    return Flow(features, is_sparse)


def _encoder(encoder: Any, flow: Flow) -> Flow:
    """The encoder itself is asked, so dropped and infrequent categories come out right."""
    is_one_hot = hasattr(encoder, "sparse_output")
    lenient, features = _lenient(encoder, is_one_hot), []
    labels = [f"{i}:" for i in range(len(flow.features))]
    owners = [name.split(":")[0] for name in lenient.get_feature_names_out(labels)]
    for place, feature in enumerate(flow.features):
        listed = [plain(value) for value in encoder.categories_[place]]
        known = [value for value in listed if not is_missing(value)]
        gaps = [value for value in listed if is_missing(value)]
        if len(gaps) > 1:
            raise RulegenError(
                f"The {type(encoder).__name__} has None and NaN as two categories of one "
                "column, and SQL has one NULL. Write gaps one way and fit again."
            )
        if gaps == [None] and any(isinstance(s, Replace) for s in feature.steps):
            raise RulegenError(
                "A SimpleImputer left the gaps written as None unfilled, so None and NaN "
                "get different answers, and SQL has one NULL. Write gaps as NaN, or set "
                "missing_values=None, and fit again."
            )
        outputs = [i for i, owner in enumerate(owners) if owner == str(place)]
        levels = [*known, *(gaps or [np.nan]), "".join(map(str, known)) + "?"]
        table = _encoded(lenient, place, levels)[:, outputs]
        numbers = {value: level for level, value in enumerate(known)}
        level = Lookup(numbers, len(known), len(known) + 1)
        features += [
            feature.then(level, Pick(partial(_column, table, output)))
            for output in range(len(outputs))
        ]
    return Flow(features, is_one_hot and encoder.sparse_output)


def _column(table: Any, output: int) -> Array:
    column: Array = table[:, [output]].toarray()[:, 0]
    return column


def _lenient(encoder: Any, is_one_hot: bool) -> Any:
    """A copy that takes arrays, and encodes what the original would refuse."""
    lenient = copy.deepcopy(encoder).set_output(transform="default")
    vars(lenient).pop("feature_names_in_", None)
    if is_one_hot:
        lenient.set_params(sparse_output=True, feature_name_combiner="concat")
    if lenient.handle_unknown == "error" and is_one_hot:
        lenient.set_params(handle_unknown="ignore")
    elif lenient.handle_unknown == "error":
        lenient.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
    return lenient


def _encoded(encoder: Any, place: int, levels: list[Any]) -> Any:
    """The output when one column takes each level and the others stay as they are."""
    rows = np.empty((len(levels), len(encoder.categories_)), object)
    rows[:] = [plain(categories[0]) for categories in encoder.categories_]
    rows[:, place] = levels
    # As objects, so that one stranger suits a column of any type.
    encoder.categories_ = [np.asarray(c, object) for c in encoder.categories_]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the unknown category
        return sparse.csc_array(encoder.transform(rows))


_TRANSFORMERS: dict[str, Callable[[Any, Flow], Flow]] = {
    "ColumnTransformer": _column_transformer,
    "FunctionTransformer": _function,
    "OneHotEncoder": _encoder,
    "OrdinalEncoder": _encoder,
    "SimpleImputer": _imputer,
    "MissingIndicator": _indicator,
    "StandardScaler": lambda s, flow: _standardised(
        flow, s.mean_ if s.with_mean else None, s.scale_
    ),
    "RobustScaler": lambda s, flow: _standardised(flow, s.center_, s.scale_),
    "MaxAbsScaler": lambda s, flow: _clipped(
        s, _standardised(flow, None, s.scale_), -1, 1
    ),
    "MinMaxScaler": _min_max,
}
