"""The `rulegen` command. A subcommand's module loads only when it is needed."""

import atexit
import gc
import importlib
import os
from typing import Any

import click

from rulegen.errors import RulegenError

# Each is `command` in the module of the same name beside this one.
COMMANDS = (
    "build",
    "train",
    "convert",
    "compile",
    "predict",
    "evaluate",
    "verify",
    "gains",
    "diff",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"rulegen.cli.{cmd_name}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # Imports and models make many objects and few cycles to look for.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except RulegenError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            # Files report their own faults, which leaves standard output. Python would
            # try what is in its buffer again on leaving, and print a second error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}.") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rulegen")
def main() -> None:
    """Learn a decision tree from a table and compile it to Python, SQL and rules."""
