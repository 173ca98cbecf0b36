"""`rulegen predict`: score a file, a batch of rows at a time."""

import contextlib
import gzip
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulegen.cli.console import note, progress
from rulegen.cli.declared import with_options
from rulegen.errors import RulegenError
from rulegen.files import replacing
from rulegen.options.tables import Reading
from rulegen.tree.model import TreeModel

if TYPE_CHECKING:
    from rulegen.outcomes import Outcomes
    from rulegen.table.csv_out import CsvLines

_BATCH_BYTES = 16 * 2**20
_SMALL_TREE = 2000  # nodes
_OTHER_FORMATS = (
    ".parquet",
    ".xlsx",
    ".xls",
    ".ods",
    ".json",
    ".jsonl",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
)


@click.command("predict")
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write here, not to standard output: .csv or .tsv, with .gz to compress.",
)
@click.option("--probability", is_flag=True, help="Add each class's probability.")
@click.option(
    "--rule", is_flag=True, help="Add the number and text of the rule that applies."
)
@with_options(Reading)
def command(
    model_path: Path,
    data: str,
    output: Path | None,
    probability: bool,
    rule: bool,
    **options: Any,
) -> None:
    """Score a table, and write its columns and a prediction as CSV.

    DATA is a file, or - for standard input.
    """
    # Late, so that --help waits for neither NumPy nor numba.
    from rulegen.loading import load_model
    from rulegen.table.csv_out import CsvLines
    from rulegen.table.formats import read_file
    from rulegen.table.scoring import RowReader

    if output and output.suffix.lower() in _OTHER_FORMATS:
        raise click.UsageError(f"predict writes .csv or .tsv, not {output.suffix}.")
    reading = Reading(**options)
    model = load_model(model_path)
    added = _new_names(model, probability, rule)
    is_tsv = output is not None and output.name.lower().endswith((".tsv", ".tsv.gz"))
    writer = CsvLines("\t" if is_tsv else ",")
    score = _scorer(model, probability, rule, writer)
    reader = RowReader(model.columns, model.n_inputs, reading)
    done = 0
    with (
        _opened(output, [model_path, Path(data)]) as file,
        _progress(output) as report,
    ):
        for number, table in enumerate(read_file(data, reading, _BATCH_BYTES)):
            endings, chosen = score(reader.read(table))
            if not number:
                header = table.arrow.column_names
                file.write(writer.line([*header, *_unused(added, table.names)]))
            file.write(writer.lines(table.arrow, endings, chosen))
            done += table.n_rows
            report(f"{done:,} rows")
    for text in (*table.notes, *reader.notes()):
        note(text)


# From encoded rows to the endings of lines, and which of them each row gets.
_Scorer = Callable[[Any], tuple[Any, Any]]


def _new_names(model: TreeModel, probability: bool, rule: bool) -> list[str]:
    if rule:
        model.require_one_tree("--rule", "Leave it out.")
    classes = model.target.classes
    if probability and not classes:
        raise RulegenError(
            "This model predicts a number, so it has no probabilities. Leave out "
            "--probability."
        )
    chances = [f"probability_{label}" for label in classes if probability]
    return ["prediction", *chances, *["rule", "rule_text"] * rule]


def _cells(outcomes: "Outcomes", probability: bool) -> list[list[str]]:
    """By column."""
    chances = outcomes.values.T.tolist() if probability else []
    return [
        list(map(str, outcomes.answers.tolist())),
        *(list(map(repr, column)) for column in chances),
    ]


def _scorer(
    model: TreeModel, probability: bool, rule: bool, writer: "CsvLines"
) -> _Scorer:
    """Only an ensemble or a large tree repays loading numba."""
    if model.combine is not None:
        from rulegen.predictor import Predictor

        predictor = Predictor(model)

        def by_row(rows: Any) -> tuple[Any, Any]:
            outcomes, chosen = predictor.outcomes(rows)
            return writer.endings(_cells(outcomes, probability)), chosen

        return by_row
    from rulegen.outcomes import decided, node_values

    leaves = list(model.tree.rule_numbers)
    cells = _cells(decided(model.target, node_values(model.tree)[leaves]), probability)
    if rule:
        from rulegen.emit.rules import rule_texts

        cells += [list(map(str, model.tree.rule_numbers.values())), rule_texts(model)]
    endings, rules_of = writer.endings(cells), _router(model)
    return lambda rows: (endings, rules_of(rows) - 1)


def _router(model: TreeModel) -> Callable[[Any], Any]:
    """From encoded rows to their rule numbers."""
    if len(model.tree.nodes) <= _SMALL_TREE:
        from rulegen.partition import rule_numbers

        return partial(rule_numbers, model)
    from rulegen.predictor import Predictor

    return Predictor(model).rule


def _unused(names: list[str], taken: Sequence[str]) -> list[str]:
    """A file that was scored before keeps its columns; the new ones are numbered."""
    used = {name.casefold() for name in taken}
    suffixes = chain([""], (f"_{number}" for number in count(2)))
    suffix = next(
        s for s in suffixes if used.isdisjoint((n + s).casefold() for n in names)
    )
    if suffix:
        note(
            f"The table has such columns already, so the new one is prediction{suffix}."
        )
    return [name + suffix for name in names]


@contextlib.contextmanager
def _opened(output: Path | None, inputs: list[Path]) -> Iterator[Any]:
    if output is None or str(output) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with replacing(output, inputs) as file:
        if output.suffix.lower() != ".gz":
            yield file
            return
        with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
            yield packed


def _progress(output: Path | None) -> contextlib.AbstractContextManager[Any]:
    """A spinner would be mixed into rows that go to the terminal."""
    return progress("Scoring") if output else contextlib.nullcontext(lambda _: None)
