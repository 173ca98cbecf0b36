"""Notes and progress, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


def note(text: str) -> None:
    click.echo(text, err=True)


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal. Gives a function that sets the detail after the text."""
    if not sys.stderr.isatty():
        yield lambda detail: None
        return
    from rich.console import Console  # only a terminal needs it
    from rich.text import Text

    with Console(stderr=True).status(Text(text)) as status:
        yield lambda detail: status.update(Text(f"{text}: {detail}"))
