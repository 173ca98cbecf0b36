"""Model files, told apart by what they hold. None of them can run code."""

import ast
import json
from pathlib import Path
from typing import Any

from rulegen.errors import RulegenError
from rulegen.files import read_text
from rulegen.importers import lightgbm, xgboost
from rulegen.importers.source import Given, Source
from rulegen.tree.limits import MAX_MODEL_BYTES

_PICKLES = (".pkl", ".pickle", ".joblib")
_FORMATS = (
    "Give LightGBM's text file, XGBoost's .json file, or a nested dictionary as a "
    "Python literal."
)
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError)


def read_file(path: Path, given: Given) -> Source | dict[Any, Any]:
    """A library's model, or a nested dictionary."""
    if path.suffix.lower() in _PICKLES:
        raise RulegenError(
            f"{path} is a pickle, which could run any code, so rulegen never loads one. "
            "If you trust it, load it in Python and pass it to rulegen.convert."
        )
    try:
        text = read_text(path, MAX_MODEL_BYTES)
    except RulegenError as error:
        raise RulegenError(f"{error} {_FORMATS}") from None
    document = None if text.startswith("tree") else _parsed(text, path)
    try:
        if document is None:
            return lightgbm.read_text(text, given)
        if "learner" in document and "version" in document:
            return xgboost.read_json(document, given)
    except RulegenError as error:
        raise RulegenError(f"{path}: {error}") from None
    except _DAMAGE as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise RulegenError(f"{path} is damaged: {reason}. Save it again.") from None
    if len(document) != 1:
        raise RulegenError(f"{path} is not a model that rulegen converts. {_FORMATS}")
    return document


def _parsed(text: str, path: Path) -> dict[Any, Any]:
    parse = json.loads if path.suffix.lower() == ".json" else ast.literal_eval
    try:
        document = parse(text)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        document = None
    if not isinstance(document, dict):
        raise RulegenError(f"{path} is damaged, or is not a model. {_FORMATS}")
    return document
