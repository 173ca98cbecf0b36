"""`rulegen build`: the main job."""

from pathlib import Path
from typing import Any

import click

from rulegen.cli.console import note
from rulegen.cli.declared import with_options
from rulegen.cli.figures import score_table, size_table
from rulegen.cli.training import (
    describe_model,
    input_paths,
    training,
    with_training,
    working,
)
from rulegen.emit.evidence import Evidence, method_label
from rulegen.emit.formats import compile_model
from rulegen.errors import RulegenError
from rulegen.files import write_whole
from rulegen.options.review import ReviewOptions
from rulegen.options.sql import SqlOptions

OUTPUTS = {
    "model.json": "json",
    "predict.py": "python",
    "predict.sql": "sql",
    "rules.txt": "rules",
    "report.html": "html",
}
RULES_SHOWN = 3


@click.command("build")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="out",
    show_default=True,
    help="The folder to write to.",
)
@click.option("--test", metavar="FILE", help="Score the model on this table.")
@click.option("--no-score", is_flag=True, help="Skip scoring.")
@with_options(SqlOptions, ReviewOptions, only=("dialect", "table", "oversize", "lang"))
@with_training
def command(
    data: str,
    target: str,
    output: Path,
    test: str | None,
    no_score: bool,
    dialect: str,
    table: str | None,
    oversize: bool,
    lang: str,
    **options: Any,
) -> None:
    """Learn a tree from DATA and write it as checked Python, SQL and rules."""
    if test and no_score:
        raise click.UsageError("--test scores the model; leave out it or --no-score.")
    # Late, so that --help does not wait for NumPy and numba.
    from rulegen.check.verify import verify
    from rulegen.emit.rules import preview
    from rulegen.reviewing import measure

    with training(data, target, options) as fitting:
        if not test and not no_score:
            fitting.learner.score_unseen()
        model = fitting.learner.fit()
    describe_model(fitting, model)

    with working("Compiling and checking"):
        unseen = None if no_score else fitting.learner.unseen
        evidence = None
        if unseen:
            evidence = Evidence(method_label(unseen.method, lang), scores=unseen.scores)
        if test:
            evidence = measure(model, test, fitting.reading, note=note)
        sql = SqlOptions(dialect=dialect, table=table, oversize=oversize)
        review = ReviewOptions(lang=lang)
        texts = {
            name: str(
                compile_model(model, to, sql=sql, review=review, evidence=evidence)
            )
            for name, to in OUTPUTS.items()
        }
        code = {name: texts[name] for name in ("predict.py", "predict.sql")}
        kept = fitting.dataset.kept
        rows = fitting.table if kept is None else fitting.table.take(kept)
        report = verify(model, rows, reading=fitting.reading, code=code)
        scores = {} if no_score else {"training": fitting.learner.score(model)}
    if not report.ok:
        raise RulegenError(f"{report}\nNothing was written.")
    paths = {output / name: text for name, text in texts.items()}
    write_whole(paths, input_paths(options, data, test))

    if evidence and evidence.scores:
        scores[evidence.label] = dict(evidence.scores)
    parts = [preview(model, RULES_SHOWN, lang).rstrip()]
    parts += [score_table(scores)] if scores else []
    if unseen and len(unseen.by_size) > 1:
        parts += [size_table(unseen.by_size, unseen.method)]
    parts += [str(report), "\n".join(f"Wrote {path}" for path in paths)]
    note("")
    click.echo("\n\n".join(parts))
