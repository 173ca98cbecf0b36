"""`rulegen predict`: score a file, a batch of rows at a time."""

import contextlib
import gzip
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import click

from rulegen.cli.console import note, progress
from rulegen.cli.declared import with_options
from rulegen.errors import RulegenError
from rulegen.files import replacing
from rulegen.options.tables import Reading
from rulegen.tree.model import TreeModel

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
    added, answers = _answers(model, probability, rule)
    is_tsv = output is not None and output.name.lower().endswith((".tsv", ".tsv.gz"))
    writer = CsvLines(answers, "\t" if is_tsv else ",")
    rules_of = _router(model)
    reader = RowReader(model.columns, model.n_inputs, reading)
    done = 0
    with (
        _opened(output, [model_path, Path(data)]) as file,
        _progress(output) as report,
    ):
        for number, table in enumerate(read_file(data, reading, _BATCH_BYTES)):
            rules = rules_of(reader.read(table))
            if not number:
                header = table.arrow.column_names
                file.write(writer.line([*header, *_unused(added, table.names)]))
            file.write(writer.lines(table.arrow, rules - 1))
            done += table.n_rows
            report(f"{done:,} rows")
    for text in (*table.notes, *reader.notes()):
        note(text)


def _router(model: TreeModel) -> Callable[[Any], Any]:
    """From encoded rows to their rule numbers. Only a large tree repays loading numba."""
    if len(model.tree.nodes) <= _SMALL_TREE:
        from rulegen.partition import rule_numbers

        return partial(rule_numbers, model)
    from rulegen.predictor import Predictor

    return Predictor(model).rule


def _answers(
    model: TreeModel, probability: bool, rule: bool
) -> tuple[list[str], list[list[str]]]:
    """The names of the new columns, and their cells for each rule."""
    target = model.target
    values = [model.tree.nodes[leaf].value for leaf in model.tree.rule_numbers]
    names = ["prediction"]
    rows = [[str(target.answer(value))] for value in values]
    if probability:
        if not target.classes:
            raise RulegenError(
                "This model predicts a number, so it has no probabilities. Leave out "
                "--probability."
            )
        names += [f"probability_{label}" for label in target.classes]
        for row, value in zip(rows, values, strict=True):
            row += map(repr, value)
    if rule:
        from rulegen.emit.rules import rule_texts

        names += ["rule", "rule_text"]
        for number, (row, text) in enumerate(
            zip(rows, rule_texts(model), strict=True), start=1
        ):
            row += (str(number), text)
    return names, rows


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
