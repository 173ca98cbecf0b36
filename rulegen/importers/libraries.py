"""Whose object something is, told without importing any library.

Classes are matched exactly, since a subclass may predict in a way of its own.
"""

from typing import Any


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def is_sklearn(value: Any) -> bool:
    return library_of(value) == "sklearn"


def class_name(value: Any) -> str:
    name = type(value).__name__
    is_known = library_of(value) in ("sklearn", "lightgbm", "xgboost", "builtins")
    return name if is_known else f"{type(value).__module__}.{name}"
