"""`rulegen train`."""

from pathlib import Path
from typing import Any

import click

from rulegen.cli.training import describe_model, input_paths, training, with_training
from rulegen.files import write_whole
from rulegen.tree.storage import dumps


@click.command("train")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="model.json",
    show_default=True,
    help="Where to save the model.",
)
@with_training
def command(data: str, target: str, output: Path, **options: Any) -> None:
    """Learn a tree from DATA and save it."""
    with training(data, target, options) as fitting:
        model = fitting.learner.fit()
    describe_model(fitting, model)
    write_whole({output: dumps(model)}, input_paths(options, data))
    click.echo(f"Wrote {output}")
