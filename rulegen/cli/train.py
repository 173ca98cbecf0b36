"""`rulegen train`."""

from pathlib import Path
from typing import Any

import click

from rulegen.cli.declared import model_output
from rulegen.cli.training import describe_model, input_paths, training, with_training
from rulegen.files import write_whole
from rulegen.tree.storage import dumps


@click.command("train")
@model_output
@with_training
def command(data: str, target: str, output: Path, **options: Any) -> None:
    """Learn a tree from DATA and save it."""
    with training(data, target, options) as fitting:
        model = fitting.learner.fit()
    describe_model(fitting, model)
    write_whole({output: dumps(model)}, input_paths(options, data))
    click.echo(f"Wrote {output}")
