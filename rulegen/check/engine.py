"""What every engine does: run generated SQL on given rows, or on a table of its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from rulegen.check.cells import Stored, store
from rulegen.emit.sql.dialects import DIALECTS
from rulegen.emit.sql.header import read_header
from rulegen.emit.sql.names import identity, quote, quote_prefix, quote_table
from rulegen.errors import RulegenError
from rulegen.tree.columns import Column

Row = tuple[Any, ...]


class Engine(ABC):
    dialect: str
    # For messages. It never holds a password.
    name: str

    @abstractmethod
    def select_from(
        self, before: str, table: Sequence[Stored], after: str
    ) -> list[Row]:
        """The rows of the query `before` TABLE `after`. Nothing is left behind."""

    def run(
        self, sql: str, columns: Sequence[Column], cells: Sequence[Sequence[object]]
    ) -> list[Row]:
        """The answer for each row, as a tuple of one. `cells` are by column."""
        table = [store(*pair) for pair in zip(columns, cells, strict=True)]
        n_rows = len(cells[0]) if cells else 1
        key = self._free_name("rulegen_row", columns)
        before, after = self._query(sql, key)
        numbered = [Stored(key, "integer", range(n_rows)), *table]
        rows = self.select_from(before, numbered, after) if n_rows else []
        answers = {row[0]: row[-1:] for row in rows}
        if len(rows) != n_rows or answers.keys() != set(range(n_rows)):
            raise RulegenError(
                f"The SQL did not give one answer for each row in {self.name}. "
                "Write it again with `rulegen compile`."
            )
        return [answers[row] for row in range(n_rows)]

    def quote(self, name: str) -> str:
        return quote(name, DIALECTS[self.dialect])

    def refusal(self, error: BaseException) -> RulegenError:
        return RulegenError(f"{self.name} could not run the SQL: {first_line(error)}")

    def _free_name(self, name: str, columns: Sequence[Column]) -> str:
        dialect = DIALECTS[self.dialect]
        taken = {identity(column.name, dialect) for column in columns}
        while identity(name, dialect) in taken:
            name += "_"
        return name

    def _query(self, sql: str, key: str) -> tuple[str, str]:
        """The text around the table, in a query that gives the key and the answer."""
        options, dialect = read_header(sql), DIALECTS[self.dialect]
        alias = quote_prefix(options.prefix or "scored", dialect)
        if options.table is None:
            return f"SELECT {self.quote(key)}, {sql}\nFROM ", f" AS {alias}"
        source = f"FROM {quote_table(options.table, dialect)}"
        before, found, after = sql.rpartition(source)
        if not found:
            raise RulegenError(f"The SQL no longer says {source}, as its header does.")
        return f"{before}FROM ", after if options.prefix else f" AS {alias}{after}"


def first_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0] if len(lines[0]) <= 300 else lines[0][:300] + "..."
