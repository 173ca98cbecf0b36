"""The one table of output formats. An emitter is imported only when it is used."""

import importlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from rulegen.emit.evidence import Evidence
from rulegen.errors import RulegenError
from rulegen.options.review import ReviewOptions
from rulegen.options.sql import SqlOptions
from rulegen.options.tables import Reading
from rulegen.tree.model import TreeModel


class Format(NamedTuple):
    extensions: tuple[str, ...]
    # The function that writes it, as "module:name" under `rulegen`.
    emitter: str
    # Which of "sql", "review" and "evidence" it is passed after the model.
    takes: tuple[str, ...] = ()
    # The options that make a difference to it.
    heeds: tuple[str, ...] = ()


_READ = ("review", "evidence")
_REPORT = ("lang", "sort", "only")
_LIST = (*_REPORT, "brief")
_DRAW = ("lang", "depth")

FORMATS = {
    "python": Format((".py",), "emit.python:to_python"),
    "sql": Format(
        (".sql",), "emit.sql.compile:to_sql", ("sql",), (*SqlOptions.declared(),)
    ),
    "rules": Format((".txt",), "emit.rules:to_rules", _READ, _LIST),
    "tree": Format((".tree",), "emit.outline:to_tree", _READ, ("lang",)),
    "markdown": Format((".md",), "emit.rule_tables:to_markdown", _READ, _LIST),
    "csv": Format((".csv",), "emit.rule_tables:to_csv", _READ, _LIST),
    "html": Format((".html", ".htm"), "emit.report:to_html", _READ, _REPORT),
    "dot": Format((".dot", ".gv"), "emit.pictures:to_dot", _READ, _DRAW),
    "svg": Format((".svg",), "emit.pictures:to_svg", _READ, _DRAW),
    "png": Format((".png",), "emit.pictures:to_png", _READ, _DRAW),
    "pdf": Format((".pdf",), "emit.pictures:to_pdf", _READ, _DRAW),
    "dict": Format((".dict",), "emit.nested:to_dict_text"),
    "json": Format((".json",), "tree.storage:dumps"),
}

# The emitters for an ensemble. The other formats show one tree.
_FOR_ENSEMBLES = {
    **{name: FORMATS[name].emitter for name in ("python", "sql", "json")},
    "rules": "emit.trees:to_text",
    **{name: f"emit.trees:to_{name}" for name in ("markdown", "csv", "html")},
}

_SQL, _REVIEW = SqlOptions(), ReviewOptions()


def compile_model(
    model: TreeModel,
    format: str,
    *,
    sql: SqlOptions = _SQL,
    review: ReviewOptions = _REVIEW,
    evidence: Evidence | None = None,
) -> str | bytes:
    """One output. Only `png` and `pdf` are bytes."""
    if format not in FORMATS:
        known = ", ".join(FORMATS)
        raise RulegenError(f"There is no format {format!r}. Use one of: {known}.")
    entry = FORMATS[format]
    if format not in _FOR_ENSEMBLES:
        remedy = "Choose one tree with --tree N, or in Python from `trees`."
        model.require_one_tree(f"The {format} format", remedy)
    emitter = entry.emitter if model.combine is None else _FOR_ENSEMBLES[format]
    module, name = emitter.split(":")
    emit = getattr(importlib.import_module(f"rulegen.{module}"), name)
    given = {"sql": sql, "review": review, "evidence": evidence}
    output: str | bytes = emit(model, *(given[part] for part in entry.takes))
    return output


def unheeded(
    format: str, given: Collection[str], has_data: bool, spell: Callable[[str], str]
) -> str | None:
    """Why these options would do nothing, if so. `spell` names one as its user does."""
    entry = FORMATS.get(format)
    for name in given:
        if name == "recount" or name in Reading.declared():
            if not has_data:
                return f"{spell(name)} needs DATA."
        elif entry is None or name not in entry.heeds:
            formats = ", ".join(k for k, f in FORMATS.items() if name in f.heeds)
            return f"{spell(name)} does not apply to {format}, only to {formats}."
    has_figures = entry and "evidence" in entry.takes and "brief" not in given
    if has_data and "recount" not in given and not has_figures:
        return "This output shows no figures. Leave out DATA."
    return None


def format_of(path: Path) -> str | None:
    """The format that a file's extension implies."""
    suffix = path.suffix.lower()
    return next((k for k, entry in FORMATS.items() if suffix in entry.extensions), None)
