"""DuckDB and SQLite, in memory."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from rulegen.check.cells import Stored
from rulegen.check.engine import Engine, Row


class DuckDb(Engine):
    dialect = "duckdb"
    name = "DuckDB"

    _TYPES = {"integer": "BIGINT"}

    def __init__(self) -> None:
        import duckdb

        self._error = duckdb.Error
        # The SQL may come from a file that someone has edited.
        self.connection = duckdb.connect(config={"enable_external_access": False})

    def close(self) -> None:
        self.connection.close()

    def select_from(
        self, before: str, table: Sequence[Stored], after: str
    ) -> list[Row]:
        # A column as one JSON parameter: row by row takes a hundred times as long, and
        # an array would import pandas.
        columns = ", ".join(
            f"unnest(from_json(?, '[\"{self._TYPES.get(c.storage, c.storage)}\"]')) "
            f"AS {self.quote(c.name)}"
            for c in table
        )
        texts = [json.dumps(list(column.values), default=str) for column in table]
        try:
            with closing(self.connection.cursor()) as cursor:
                cursor.execute(f"CREATE TEMP TABLE cells AS SELECT {columns}", texts)
                return cursor.execute(f"{before}cells{after}").fetchall()
        except self._error as error:
            raise self.refusal(error) from None


class Sqlite(Engine):
    dialect = "sqlite"
    name = "SQLite"

    def select_from(
        self, before: str, table: Sequence[Stored], after: str
    ) -> list[Row]:
        names = ", ".join(self.quote(column.name) for column in table)
        values = (
            (
                [value and str(value) for value in column.values]
                if column.storage in ("date", "timestamp")
                else column.values
            )
            for column in table
        )
        insert = f"INSERT INTO cells VALUES ({', '.join('?' * len(table))})"
        try:
            with closing(sqlite3.connect(":memory:")) as connection:
                connection.execute(f"CREATE TABLE cells ({names})")
                connection.executemany(insert, zip(*values, strict=True))
                return connection.execute(f"{before}cells{after}").fetchall()
        except sqlite3.Error as error:
            raise self.refusal(error) from None
