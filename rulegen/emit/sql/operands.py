"""Each column as SQL reads it: cleaned as in training, and fit to be compared."""

import math
from dataclasses import dataclass
from datetime import datetime

from rulegen.emit.sql import numbers
from rulegen.emit.sql.answers import literal
from rulegen.emit.sql.dialect import Dialect, Moments, Nan
from rulegen.emit.sql.strings import string
from rulegen.errors import RulegenError
from rulegen.tree.columns import Category, Column
from rulegen.tree.dates import last_at_most
from rulegen.tree.value_types import sentinels, value_type

# Text that a CSV reader or a cast takes for a boolean, in lower case.
_SPELLINGS = {False: ("false", "f", "no", "0"), True: ("true", "t", "yes", "1")}
YES_OR_NO = {word: value for value, words in _SPELLINGS.items() for word in words[:3]}


@dataclass(frozen=True)
class Operand:
    """A column, and the pieces of SQL that tests on it are made from."""

    column: Column
    # The column itself, quoted and with any prefix.
    name: str
    dialect: Dialect
    # Whether the model has thousands of thresholds.
    is_among_many: bool = False
    is_in_ensemble: bool = False

    @property
    def is_text(self) -> bool:
        return value_type(self.column) == "text"

    @property
    def is_cleaned(self) -> bool:
        return self.column.trim or bool(self.column.markers)

    @property
    def is_numeric(self) -> bool:
        return value_type(self.column) in ("number", "integer")

    @property
    def nan(self) -> Nan | None:
        return self.dialect.numbers.nan if self.is_numeric else None

    @property
    def moments(self) -> Moments:
        is_date = self.column.kind == "date"
        return self.dialect.dates if is_date else self.dialect.timestamps

    def nullable(self) -> str:
        """What is NULL when the value is missing. Text keeps its markers."""
        if self.is_text:
            return self.name
        return (
            self._number() if sentinels(self.column) else self._unless_marked(self.name)
        )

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
            left = self.dialect.numbers.widen(left)
        syntax = self.dialect.numbers
        right = numbers.threshold(threshold, syntax)
        return left, syntax.among_many.format(right) if self.is_among_many else right

    def above_but_not_nan(self, threshold: float) -> str | None:
        """One comparison for both, where the dialect has one and it is worth it."""
        if not (self.is_in_ensemble and self.nan and self.nan.negated):
            return None
        left = self.nan.negated.format(self.compared())
        return f"{left} < {self.bound(-threshold)[1]}"

    def as_double(self) -> str:
        """An ordered value in the units of its thresholds."""
        value = self.compared()
        units = value if self.is_numeric else self.moments.units.format(value)
        return self.dialect.numbers.widen(units)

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
        as_numbers = sentinels(self.column)
        words = [
            word
            for word in self.column.markers
            if not math.isfinite(as_numbers.get(word, math.nan))
        ]
        if not words:
            return value
        literals = [self._exact_literal(word) for word in words]
        is_marker = membership(self._exact(self._text()), literals)
        return f"CASE WHEN {is_marker} THEN NULL ELSE {value} END"

    def _clean_text(self) -> str:
        return self._unless_marked(self._text())

    def _number(self) -> str:
        if not self.is_cleaned:
            return self.name
        syntax = self.dialect.numbers
        sizes = (abs(int(value)) for value in self.column.categories)
        are_large = max(sizes, default=0) >= numbers.EXACT_INTEGERS
        cast = syntax.to_integer if are_large else syntax.to_double
        # The column itself is cast, not its text, in case it already holds numbers.
        number = cast.format(self._unless_marked(self.name))
        for sentinel in sorted(
            set(filter(math.isfinite, sentinels(self.column).values()))
        ):
            number = f"NULLIF({number}, {numbers.threshold(sentinel, syntax)})"
        return number

    def _category_text(self, value: str) -> str:
        text, pattern = self._exact_literal(value), self.dialect.strings.yes_or_no
        meaning = YES_OR_NO.get(value.lower())
        # Among other letters, t and f are just letters.
        is_letter = len(value) == 1 and len(self.column.categories) > 2
        if pattern is None or meaning is None or is_letter:
            return text
        as_cast = string(_SPELLINGS[meaning][0], self.dialect)
        return text if as_cast == text else pattern.format(self.name, text, as_cast)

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
