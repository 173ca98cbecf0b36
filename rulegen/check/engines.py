"""The engine for a dialect or a database URL."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from rulegen.check.engine import Engine
from rulegen.check.local import DuckDb, Sqlite
from rulegen.errors import RulegenError

LOCAL_DIALECTS = ("duckdb", "sqlite")


@contextmanager
def open_engine(dialect: str = "duckdb", url: str | None = None) -> Iterator[Engine]:
    if dialect == "duckdb":
        with closing(DuckDb()) as engine:
            yield engine
    elif dialect == "sqlite":
        yield Sqlite()
    else:
        raise RulegenError(
            f"rulegen has no {dialect} engine of its own. Name a server with --db URL."
        )
