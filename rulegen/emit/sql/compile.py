"""A model as SQL text."""

from collections.abc import Mapping
from functools import partial

from rulegen.emit.render import render
from rulegen.emit.sql.answers import chosen_class, leaf_answers, literal
from rulegen.emit.sql.dialect import Dialect
from rulegen.emit.sql.dialects import DIALECTS
from rulegen.emit.sql.ensemble import EnsembleWriter
from rulegen.emit.sql.header import comment_text, read_header, settings
from rulegen.emit.sql.names import (
    check_distinct,
    free_name,
    quote,
    quote_prefix,
    quote_table,
)
from rulegen.emit.sql.operands import Operand
from rulegen.emit.sql.shape import Shaper
from rulegen.errors import RulegenError
from rulegen.options.sql import SqlOptions
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import Tree
from rulegen.tree.storage import fingerprint

__all__ = ["read_header", "to_sql"]

# Leaves from which the dialect's advice on large trees is worth its line.
_LARGE = 50
# And from which thresholds are written for the engine's sake, not the reader's.
_HUGE = 10_000


def to_sql(model: TreeModel, options: SqlOptions) -> str:
    """A bare expression, or a whole SELECT if the options name a table."""
    dialect = DIALECTS[options.dialect]
    alias = quote_prefix(options.prefix, dialect) if options.prefix else None
    prefix = f"{alias}." if alias else ""
    is_huge = model.n_leaves >= _HUGE
    operands = [
        Operand(column, prefix + quote(column.name, dialect), dialect, is_huge)
        for column in model.columns
    ]
    names = [column.name for column in model.columns]
    check_distinct(names, dialect)
    margin = "" if options.table is None else "  "
    text = render(
        "sql.j2",
        fingerprint=fingerprint(model),
        settings=settings(options),
        notes=_notes(model, options, operands),
        expression=_expression(model, options, operands, margin),
        table=None if options.table is None else quote_table(options.table, dialect),
        alias=alias,
        # In ClickHouse an alias would hide an input of the same name.
        result=quote(free_name(options.value, names, dialect), dialect),
    )
    if not options.oversize:
        _check_size(text, dialect)
    return text


def _expression(
    model: TreeModel, options: SqlOptions, operands: list[Operand], margin: str
) -> str:
    dialect = DIALECTS[options.dialect]
    if model.combine is None:
        answers = leaf_answers(model, options)
        literals = {answer: literal(answer, dialect) for answer in answers.values()}
        leaves = {leaf: literals[answer] for leaf, answer in answers.items()}
        return _case(operands, dialect.limits.nesting, margin, model.tree, leaves)
    if options.value == "rule":
        model.require_one_tree("--value rule", "Choose one tree with --tree N.")
    # One level of nesting goes to the CASE that chooses the class.
    write = partial(_case, operands, dialect.limits.nesting - 1, "  ")
    return EnsembleWriter(model, options, dialect, write).expression()


def _case(
    operands: list[Operand],
    nesting: int,
    margin: str,
    tree: Tree,
    leaves: Mapping[int, str],
) -> str:
    expression = Shaper(tree, operands, leaves, nesting).expression()
    return render("sql_case.j2", expression=expression, margin=margin).rstrip("\n")


def _notes(model: TreeModel, options: SqlOptions, operands: list[Operand]) -> list[str]:
    dialect = DIALECTS[options.dialect]
    timed = (o for o in operands if o.column.kind in ("date", "timestamp"))
    notes = [
        _meaning(model, options),
        *dialect.assumptions,
        *(operand.moments.assumption for operand in timed),
        dialect.when_large if model.n_leaves >= _LARGE else None,
    ]
    return [note for note in dict.fromkeys(notes) if note]


def _meaning(model: TreeModel, options: SqlOptions) -> str:
    target = comment_text(model.target.name)
    if options.value == "prediction":
        return f"Gives the predicted {target}."
    if options.value == "rule":
        return f"Gives the number of the rule that predicts {target}."
    chosen = chosen_class(model.target, options)
    probability = "weighted probability" if model.weighted else "probability"
    if chosen is None:
        return f"Gives the {probability} of the predicted {target}."
    label = comment_text(str(model.target.classes[chosen]))
    return f"Gives the {probability} that {target} is {label}."


def _check_size(text: str, dialect: Dialect) -> None:
    limits, size = dialect.limits, len(text.encode())
    if limits.bytes is None or size <= limits.bytes:
        return
    remedy = (
        f", or raise {limits.settings} and add --oversize" if limits.settings else ""
    )
    raise RulegenError(
        f"The SQL would be {size:,} bytes, and {dialect.title} takes {limits.bytes:,}. "
        f"Train a smaller model with --max-leaf-nodes{remedy}."
    )
