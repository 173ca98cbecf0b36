"""`rulegen evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from rulegen.cli.console import note
from rulegen.cli.declared import with_options
from rulegen.cli.figures import class_tables, score_table
from rulegen.cli.training import working
from rulegen.loading import load_model
from rulegen.options.tables import Reading


@click.command("evaluate")
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@with_options(Reading)
def command(model_path: Path, data: str, as_json: bool, **reading: Any) -> None:
    """Score MODEL on DATA, which holds the true answers."""
    model = load_model(model_path)
    with working("Scoring"):
        from rulegen.scores import score  # late: imports numba
        from rulegen.table.scoring import read_rows

        rows = read_rows(
            data, model.columns, model.n_inputs, Reading(**reading), model.target
        )
        scores = score(model, rows)
    for text in rows.notes:
        note(text)
    if as_json:
        click.echo(json.dumps(scores, indent=2, ensure_ascii=False))
        return
    click.echo(score_table({data: scores}))
    if "positive" in scores:
        click.echo(f"  The positive class is {scores['positive']}.")
    if model.target.classes:
        click.echo("\n" + class_tables(scores))
