"""Each column as SQL reads it: cleaned as in training, and fit to be compared."""

from dataclasses import dataclass
from datetime import datetime

from rulegen.emit.sql import numbers
from rulegen.emit.sql.answers import literal
from rulegen.emit.sql.dialect import Dialect, Moments, Nan
from rulegen.emit.sql.strings import string
from rulegen.errors import RulegenError
from rulegen.tree.columns import Category, Column
from rulegen.tree.dates import last_at_most

_YES_OR_NO = {"yes": True, "t": True, "true": True}
_YES_OR_NO |= {"no": False, "f": False, "false": False}
# A boolean as text, from a file or cast from a column, in lower case.
_SPELLINGS = {False: ("false", "0"), True: ("true", "1")}


@dataclass(frozen=True)
class Operand:
    """A column, and the pieces of SQL that tests on it are made from."""

    column: Column
    # The column itself, quoted and with any prefix.
    name: str
    dialect: Dialect

    @property
    def is_text(self) -> bool:
        return any(isinstance(value, str) for value in self.column.categories[:1])

    @property
    def is_cleaned(self) -> bool:
        return self.column.trim or bool(self.column.markers)

    @property
    def is_numeric(self) -> bool:
        return self.column.kind in ("number", "category") and not self.is_text

    @property
    def nan(self) -> Nan | None:
        return self.dialect.numbers.nan if self.is_numeric else None

    @property
    def moments(self) -> Moments:
        is_date = self.column.kind == "date"
        return self.dialect.dates if is_date else self.dialect.timestamps

    def nullable(self) -> str:
        """What is NULL when the value is missing. Text keeps its markers."""
        if self.is_text or not self.column.markers:
            return self.name
        return self._unless_marked(self.name)

    def compared(self) -> str:
        """What stands to the left of a comparison."""
        if self.is_text:
            return self._exact(self._text())
        if self.is_numeric:
            return self._number()
        if self.column.kind == "boolean":
            return f"LOWER({self._clean_text()})" if self.is_cleaned else self.name
        if self.is_cleaned:
            return self.moments.of_text.format(self._clean_text())
        return self.moments.of_column.format(self.name)

    def bound(self, threshold: float) -> tuple[str, str]:
        """The two sides of a comparison with the threshold."""
        if not self.is_numeric:
            return self.compared(), self._moment(threshold)
        left = self.compared()
        # Some engines compare a 64-bit integer exactly, where the model rounds it first.
        if abs(threshold) >= numbers.EXACT_INTEGERS and not self.is_cleaned:
            left = self.dialect.numbers.to_double.format(left)
        return left, numbers.threshold(threshold, self.dialect.numbers)

    def literals(self, value: Category) -> list[str]:
        """What `compared` may be, for a row that holds this category."""
        if isinstance(value, str):
            return [self._category_text(value)]
        if isinstance(value, bool) and self.is_cleaned:
            return [string(spelling, self.dialect) for spelling in _SPELLINGS[value]]
        return [literal(value, self.dialect)]

    def _text(self) -> str:
        strings = self.dialect.strings
        text = strings.of_column.format(self.name)
        return strings.trim.format(text) if self.column.trim else text

    def _exact(self, text: str) -> str:
        return self.dialect.strings.exact.format(text)

    def _exact_literal(self, text: str) -> str:
        return string(text + self.dialect.strings.terminator, self.dialect)

    def _unless_marked(self, value: str) -> str:
        if not self.column.markers:
            return value
        markers = [self._exact_literal(marker) for marker in self.column.markers]
        is_marker = membership(self._exact(self._text()), markers)
        return f"CASE WHEN {is_marker} THEN NULL ELSE {value} END"

    def _clean_text(self) -> str:
        return self._unless_marked(self._text())

    def _number(self) -> str:
        if not self.is_cleaned:
            return self.name
        # The column itself is cast, not its text, in case it already holds numbers.
        sizes = (abs(int(value)) for value in self.column.categories)
        if max(sizes, default=0) >= numbers.EXACT_INTEGERS:
            return self.dialect.numbers.to_integer.format(self.nullable())
        return self.dialect.numbers.to_double.format(self.nullable())

    def _category_text(self, value: str) -> str:
        text, pattern = self._exact_literal(value), self.dialect.strings.yes_or_no
        if pattern is None or value.lower() not in _YES_OR_NO:
            return text
        meanings = [_YES_OR_NO.get(str(c).lower()) for c in self.column.categories[:3]]
        if meanings not in ([False, True], [True, False], [False], [True]):
            return text
        word = string(str(_YES_OR_NO[value.lower()]).lower(), self.dialect)
        return pattern.format(self.name, text, word)

    def _moment(self, threshold: float) -> str:
        years, last = self.moments.years, last_at_most(threshold, self.column.kind)
        if last.year not in years:
            raise RulegenError(
                f"The model splits {self.column.name!r} at {last}, and "
                f"{self.dialect.title} compares only the years {years[0]} to {years[-1]}. "
                "Train again with such dates missing, or without the column."
            )
        moment = datetime.fromisoformat(last.isoformat())
        return self.moments.literal.format(
            date=moment.date().isoformat(),
            time=moment.time().isoformat(),
            seconds=moment.time().isoformat("seconds"),
            fraction=f"0.{moment.microsecond:06}" if moment.microsecond else "0",
        )


def membership(left: str, literals: list[str], negated: bool = False) -> str:
    if len(literals) == 1:
        return f"{left} {'<>' if negated else '='} {literals[0]}"
    return f"{left} {'NOT IN' if negated else 'IN'} ({', '.join(literals)})"
