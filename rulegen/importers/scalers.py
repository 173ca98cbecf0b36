"""scikit-learn's linear scalers. Each repeats its `transform`, operation for operation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from rulegen.importers.features import Array, Flow, Rising, common_dtype

# With one number for each feature, or one for all, or None to skip it.
Operation = tuple[Callable[..., Array], Any]


def weighted(flow: Flow, weight: float) -> Flow:
    dtype = _precision(flow)
    return _scaled(flow, dtype, (np.multiply, dtype.type(weight)))


def _precision(flow: Flow, fitted: Array | None = None) -> np.dtype[Any]:
    """A scaler computes in its input's floats. What it `fitted` may show their type."""
    dtype = common_dtype(flow.features) or getattr(fitted, "dtype", None)
    return dtype if dtype is not None and dtype.kind == "f" else np.dtype(float)


def _scaled(flow: Flow, dtype: np.dtype[Any], *operations: Operation) -> Flow:
    features = list(flow.features)
    for operation, numbers in operations:
        if numbers is not None:
            each = np.broadcast_to(numbers, len(features))
            features = [
                f.then(Rising(partial(_operate, operation, number, dtype)), dtype=dtype)
                for f, number in zip(features, each, strict=True)
            ]
    return replace(flow, features=features)


def _operate(
    operation: Callable[..., Array], number: Any, dtype: np.dtype[Any], values: Array
) -> Array:
    held = values.astype(dtype)
    return operation(held, np.array([number]), out=held)


def _standardised(
    flow: Flow, dtype: np.dtype[Any], centre: Array | None, scale: Array | None
) -> Flow:
    if flow.is_sparse and scale is not None:
        return _scaled(flow, dtype, (np.multiply, 1 / scale))
    return _scaled(flow, dtype, (np.subtract, centre), (np.divide, scale))


def _standard(scaler: Any, flow: Flow) -> Flow:
    dtype = _precision(flow)
    numbers = [scaler.mean_ if scaler.with_mean else None, scaler.scale_]
    if not flow.is_sparse and dtype != np.float64 and _rounds_its_numbers():
        numbers = [n if n is None else n.astype(dtype) for n in numbers]
    return _standardised(flow, dtype, *numbers)


def _rounds_its_numbers() -> bool:
    """Whether this version casts the mean and scale to the type of the input."""
    scaler = StandardScaler().set_output(transform="default").fit([[0.1]])
    return not scaler.transform(np.array([[0.1]], np.float32)).any()


def _robust(scaler: Any, flow: Flow) -> Flow:
    dtype = _precision(flow, scaler.center_)
    return _standardised(flow, dtype, scaler.center_, scaler.scale_)


def _max_abs(scaler: Any, flow: Flow) -> Flow:
    dtype = _precision(flow, scaler.scale_)
    return _clipped(scaler, _standardised(flow, dtype, None, scaler.scale_), -1, 1)


def _min_max(scaler: Any, flow: Flow) -> Flow:
    dtype = _precision(flow, scaler.scale_)
    flow = _scaled(flow, dtype, (np.multiply, scaler.scale_), (np.add, scaler.min_))
    return _clipped(scaler, flow, *scaler.feature_range)


def _clipped(scaler: Any, flow: Flow, low: float, high: float) -> Flow:
    if not getattr(scaler, "clip", False):
        return flow
    return _scaled(flow, _precision(flow), (np.maximum, low), (np.minimum, high))


SCALERS: dict[str, Callable[[Any, Flow], Flow]] = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MaxAbsScaler": _max_abs,
    "MinMaxScaler": _min_max,
}
