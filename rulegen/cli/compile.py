"""`rulegen compile`: one output of a saved model."""

from pathlib import Path
from typing import Any

import click

from rulegen.cli.declared import with_options
from rulegen.emit.formats import FORMATS, compile_model, format_of
from rulegen.files import write_whole
from rulegen.loading import load_model
from rulegen.options.declare import distribute
from rulegen.options.review import ReviewOptions
from rulegen.options.sql import SqlOptions
from rulegen.options.tables import Reading

FILE = click.Path(path_type=Path)


@click.command()
@click.argument("model_path", metavar="MODEL", type=FILE)
@click.option(
    "--to",
    "format",
    type=click.Choice(tuple(FORMATS), case_sensitive=False),
    help="The format. By default that of the output's extension, or else rules.",
)
@click.option("-o", "--output", type=FILE, help="Write to this file.")
@click.option("--template", type=FILE, help="Render your own Jinja template.")
@with_options(SqlOptions, ReviewOptions, Reading)
def command(
    model_path: Path,
    format: str | None,
    output: Path | None,
    template: Path | None,
    **options: Any,
) -> None:
    """Write MODEL as code, rules, a picture or a report."""
    sql, review, _ = distribute(options, SqlOptions, ReviewOptions, Reading)
    model = load_model(model_path)
    format = format or (output and format_of(output)) or "rules"
    result = compile_model(model, format, sql=sql, review=review)
    if output:
        write_whole({output: result}, [model_path])
    else:
        click.echo(result, nl=False)
