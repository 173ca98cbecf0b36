"""Click options made from the declarations in `rulegen.options`."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from rulegen.options.declare import Declaration, Options
from rulegen.pushdown.opening import file_name, in_database, matching_files

F = TypeVar("F", bound=Callable[..., Any])

model_output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="model.json",
    show_default=True,
    help="Where to save the model.",
)


def with_data(table_help: str = "The table of --db to read.") -> Callable[[F], F]:
    """DATA, or --db and --table in its place. `given_data` makes one thing of them."""

    def decorate(command: F) -> F:
        help = "Read --table from PostgreSQL or DuckDB, in place of DATA."
        command = click.option("--table", metavar="[SCHEMA.]TABLE", help=table_help)(
            command
        )
        command = click.option("--db", metavar="URL", help=help)(command)
        return click.argument("data", required=False)(command)

    return decorate


def given_data(data: str | None, db: str | None, table: str | None) -> Any:
    if (data is None) == (db is None):
        raise click.UsageError("Give either DATA, or --db URL with --table TABLE.")
    if (db is None) != (table is None):
        raise click.UsageError("--db and --table go together.")
    return in_database(data or table, db)


def input_files(*given: object) -> list[Path]:
    """The files that no output may replace."""
    names = [name for each in given if (name := file_name(each))]
    return [Path(path) for name in names for path in matching_files(name) or [name]]


def with_options(
    *groups: type[Options], only: tuple[str, ...] = ()
) -> Callable[[F], F]:
    """Give a command the options of these groups, or `only` some, as keywords."""

    def decorate(command: F) -> F:
        for group in reversed(groups):
            for name, declaration in reversed([*group.declared().items()]):
                if not only or name in only:
                    default = getattr(group, name)
                    command = _click_option(name, declaration, default)(command)
        return command

    return decorate


def _click_option(
    name: str, declaration: Declaration, default: Any
) -> Callable[[F], F]:
    flag = "--" + name.replace("_", "-")
    if default is False:
        return click.option(flag, is_flag=True, help=declaration.help)
    if declaration.many:
        return click.option(
            flag,
            multiple=True,
            metavar=declaration.metavar,
            help=declaration.help,
            callback=lambda _context, _option, typed: _items(typed) or default,
        )
    choice = click.Choice(declaration.choices, case_sensitive=False)
    return click.option(
        flag,
        type=choice if declaration.choices else declaration.parse,
        default=None if default is None else str(default),
        show_default=default is not None,
        metavar=declaration.metavar,
        help=declaration.help,
    )


def _items(typed: tuple[str, ...]) -> tuple[str, ...]:
    """Lists are typed as CSV, so an item that holds a comma goes in double quotes."""
    rows = csv.reader(typed, skipinitialspace=True)
    return tuple(item for row in rows for item in row)
