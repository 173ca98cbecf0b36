"""The user's own server, through SQLAlchemy.

Rows travel as parameters of the query that scores them. Nothing is created, so an
account that can only read is enough, and even a killed run leaves nothing behind.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, NoSuchTableError

from rulegen.check.address import Address
from rulegen.check.cells import Storage, Stored
from rulegen.check.engine import BATCH_ROWS, Engine, Row, first_line
from rulegen.emit.sql.dialects import DIALECTS
from rulegen.emit.sql.names import table_parts
from rulegen.errors import RulegenError

_STANDARD_TYPES: dict[Storage, str] = {
    "double": "DOUBLE PRECISION",
    "integer": "BIGINT",
    "text": "VARCHAR",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
}
_PLACEHOLDERS = {
    "qmark": "?",
    "format": "%s",
    "pyformat": "%(p{})s",
    "named": ":p{}",
    "numeric": ":{}",
    "numeric_dollar": "${}",
}
_ROWS_PER_QUERY = 250
_CONNECT_SECONDS = 10


def _by_alias(names: list[str]) -> tuple[str, str]:
    # DISTINCT keeps a planner from copying the whole expression into each row's SELECT.
    aliases = ", ".join(f"c{i} AS {name}" for i, name in enumerate(names))
    return f"SELECT DISTINCT {aliases} FROM (", ") AS given"


def _by_column_list(names: list[str]) -> tuple[str, str]:
    # MySQL takes spaces off the front of an alias.
    return f"WITH given ({', '.join(names)}) AS (", ") SELECT * FROM given"


@dataclass(frozen=True)
class _Backend:
    dialect: str
    # What to cast a parameter to, where that is not the standard type.
    types: dict[Storage, str] = field(default_factory=dict)
    # Statements that open a transaction.
    opening: tuple[str, ...] = ()
    # In one query. The default is what SQL Server takes.
    parameters: int = 2000
    # The text before and after a query that gives its columns these names.
    naming: Callable[[list[str]], tuple[str, str]] = _by_alias


_MYSQL = _Backend(
    "mysql",
    {
        "double": "DOUBLE",
        "integer": "SIGNED",
        "text": "CHAR",
        "boolean": "SIGNED",
        "timestamp": "DATETIME(6)",
    },
    ("START TRANSACTION READ ONLY",),
    parameters=60_000,
    naming=_by_column_list,
)
_CLICKHOUSE = _Backend(
    "clickhouse",
    {
        "double": "Nullable(Float64)",
        "integer": "Nullable(Int64)",
        "text": "Nullable(String)",
        "boolean": "Nullable(Bool)",
        "date": "Nullable(Date32)",
        "timestamp": "Nullable(DateTime64(6, 'UTC'))",
    },
)
_SPARK = _Backend(
    "spark", {"double": "DOUBLE", "text": "STRING", "timestamp": "TIMESTAMP_NTZ"}
)
# By SQLAlchemy's name for the backend.
_BACKENDS = {
    "postgresql": _Backend(
        "postgres",
        opening=("SET TRANSACTION READ ONLY", "SET LOCAL jit = off"),
        parameters=60_000,
    ),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "clickhouse": _CLICKHOUSE,
    "clickhousedb": _CLICKHOUSE,
    "databricks": _SPARK,
    "hive": _SPARK,
    "mssql": _Backend(
        "tsql", {"text": "NVARCHAR(MAX)", "boolean": "BIT", "timestamp": "DATETIME2"}
    ),
    "bigquery": _Backend("bigquery", {"double": "FLOAT64", "text": "STRING"}),
    "snowflake": _Backend("snowflake"),
}


class Server(Engine):
    def __init__(self, url: str) -> None:
        self._address = address = Address.parse(url)
        self._backend = _BACKENDS.get(address.url.get_backend_name(), _Backend("ansi"))
        self.dialect, self.name = self._backend.dialect, str(address)
        with self._refusing(f"Cannot connect to {self.name}"):
            self.connection = self._connect()

    def _connect(self) -> sqlalchemy.Connection:
        url = self._address.url
        if self.dialect in ("postgres", "mysql") and url.get_driver_name() != "pg8000":
            url = url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
        try:
            engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        except (ImportError, NoSuchModuleError):
            raise RulegenError(
                f"No driver for {url.drivername} is installed. Install rulegen's extra "
                "postgres or mysql, or the SQLAlchemy driver of your database."
            ) from None
        return engine.connect()

    def _execute(self, query: str, values: Any = None) -> sqlalchemy.CursorResult[Any]:
        if not self.connection.in_transaction():
            for statement in self._backend.opening:
                self.connection.exec_driver_sql(statement)
        options = {"no_parameters": values is None, "stream_results": values is None}
        try:
            return self.connection.exec_driver_sql(query, values, options)
        except DBAPIError:
            self.connection.rollback()
            raise

    def close(self) -> None:
        with self._refusing():
            self.connection.close()

    @contextmanager
    def _refusing(self, lead: str | None = None) -> Iterator[None]:
        try:
            yield
        except RulegenError:
            raise
        # Drivers raise errors of every kind, and a traceback could show the password.
        except Exception as error:
            cause = getattr(error, "orig", None) or error
            reason = first_line(self._address.hide(str(cause)))
            lead = lead or f"{self.name} could not run the SQL"
            raise RulegenError(f"{lead}: {reason}") from None

    def select_from(
        self, before: str, table: Sequence[Stored], after: str
    ) -> list[Row]:
        style = self.connection.dialect.paramstyle
        placeholder = _PLACEHOLDERS[style]
        names = [self.quote(column.name) for column in table]
        start, end = self._backend.naming(names)
        before, after = f"{before}({start}", f"{end}){after}"
        if "%" in placeholder:
            before, after = before.replace("%", "%%"), after.replace("%", "%%")
        types = [(_STANDARD_TYPES | self._backend.types)[c.storage] for c in table]
        rows = zip(*map(self._parameters, table), strict=True)
        step = max(1, min(_ROWS_PER_QUERY, self._backend.parameters // len(table)))
        found: list[Row] = []
        while values := [value for row in islice(rows, step) for value in row]:
            query = before + _union(types, len(values), placeholder) + after
            by_name = {f"p{i}": value for i, value in enumerate(values, start=1)}
            given = by_name if style in ("named", "pyformat") else tuple(values)
            with self._refusing():
                found += map(tuple, self._execute(query, given))
        return found

    def _parameters(self, column: Stored) -> Sequence[Any]:
        if DIALECTS[self.dialect].numbers.nan is not None:
            return column.values
        return [value if value == value else None for value in column.values]

    def fetch(self, query: str) -> Iterator[list[Row]]:
        with self._refusing(), self._execute(query) as result:
            for rows in result.partitions(BATCH_ROWS):
                yield list(map(tuple, rows))

    def column_types(self, table: str) -> dict[str, str]:
        *schema, name = table_parts(table, DIALECTS[self.dialect])
        with self._refusing(), warnings.catch_warnings():
            # SQLAlchemy warns of each type that it does not know.
            warnings.simplefilter("ignore")
            try:
                inspector = sqlalchemy.inspect(self.connection)
                columns = inspector.get_columns(name, ".".join(schema) or None)
            except NoSuchTableError:
                return {}
            finally:
                # So that the next transaction gets its opening statements.
                self.connection.rollback()
        return {column["name"]: _type_name(column["type"]) for column in columns}


def _type_name(kind: object) -> str:
    zone = " WITH TIME ZONE" if getattr(kind, "timezone", False) else ""
    return type(kind).__name__ + zone


def _union(types: list[str], n_values: int, placeholder: str) -> str:
    """Rows of parameters as columns c0, c1 and so on, in a form that every engine takes."""
    width = len(types)
    cells = [
        f"CAST({placeholder.format(i + 1)} AS {types[i % width]}) AS c{i % width}"
        for i in range(n_values)
    ]
    rows = (", ".join(cells[i : i + width]) for i in range(0, n_values, width))
    return " UNION ALL ".join(f"SELECT {row}" for row in rows)
