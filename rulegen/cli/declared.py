"""Click options made from the declarations in `rulegen.options`."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from rulegen.options.declare import Declaration, Options

F = TypeVar("F", bound=Callable[..., Any])

model_output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="model.json",
    show_default=True,
    help="Where to save the model.",
)


def with_options(
    *groups: type[Options], only: tuple[str, ...] = ()
) -> Callable[[F], F]:
    """Give a command the options of these groups, or `only` some, as keywords."""

    def decorate(command: F) -> F:
        for group in reversed(groups):
            for name, declaration in reversed(group.declared().items()):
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
