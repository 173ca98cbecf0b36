"""What a column of a file holds: guessed for training, told by the model for scoring."""

from collections.abc import Collection

import numpy as np

from rulegen.table import numerals
from rulegen.table.cells import Cleaning, Typed, Values
from rulegen.table.kinds import refuse_strays
from rulegen.table.table import quoted
from rulegen.table.text import Parsed, Written
from rulegen.tree.columns import Category, Column
from rulegen.tree.markers import markers_beside


def guess(written: Written, *, categorical: bool) -> tuple[Typed, Cleaning]:
    words = written.words.values()
    if not written.has_plain_numbers:
        if not words:
            return _categories(written)
        if all(word.lower() in ("true", "false") for word in words):
            return written.booleans(["true"], ["false"]), written.cleaning()
    code = next(filter(numerals.is_code, words), None)
    if categorical:
        numbers = written.numbers()
        if (
            code
            or numbers.strays.any()
            or (np.floor(numbers.values) < numbers.values).any()
        ):
            return _categories(written)
        return written.as_numbers(numbers), written.cleaning()

    dates = written.instants()
    if not dates.strays.any():
        _accept(written, dates)
        return written.as_instants(dates), written.cleaning()
    numbers = written.numbers()
    if code and not (np.floor(numbers.values) < numbers.values).any():
        written.site.note(f"holds codes such as {quoted(code)}, read as categories.")
        return _categories(written)
    if not numbers.strays.any():
        _accept(written, numbers)
        return written.as_numbers(numbers), written.cleaning()
    for parsed, noun in ((numbers, "number"), (dates, "date")):
        good = ~np.isnan(parsed.values)
        refuse_strays(
            written.site, written.codes, good, parsed.strays, written.cell, noun
        )
    return _categories(written)


def as_column(written: Written, column: Column) -> Typed:
    """The cells as the model's column has them, however this file spells them."""
    if column.kind == "boolean":
        return written.booleans(
            ["true", "t", "yes", "1", "1.0"], ["false", "f", "no", "0", "0.0"]
        )
    if column.kind == "category":
        return _known_categories(written, column.categories)
    if column.kind == "number":
        return written.as_numbers(
            _strictly(written, written.numbers(thorough=True), "number")
        )
    return written.as_instants(
        _strictly(written, written.instants(thorough=True), "date")
    )


def _accept(written: Written, parsed: Parsed) -> None:
    if parsed.remark:
        written.site.note(parsed.remark)


def _strictly(written: Written, parsed: Parsed, noun: str) -> Parsed:
    if parsed.strays.any():
        rows = written.rows(parsed.strays)
        cell = written.cell(written.codes[rows.argmax()])
        option = "--decimal" if noun == "number" else "--date-format"
        raise written.site.error(
            f"{quoted(cell)} is not a {noun}. Correct it, name it with --missing, or "
            f"give {option}.",
            rows,
        )
    _accept(written, parsed)
    return parsed


def _markers(written: Written, categories: Collection[Category]) -> frozenset[str]:
    usual = () if written.reading.keep_markers else markers_beside(categories)
    return written.named_markers.union(usual, [""])


def _categories(written: Written) -> tuple[Typed, Cleaning]:
    trimmed = [cell.strip(" ") for cell in written.cells]
    distinct = set(trimmed)
    markers = _markers(written, distinct - {""})
    if "NA" in distinct and "NA" not in markers and not written.reading.keep_markers:
        written.site.note(
            'keeps "NA" as a category, as its other values are such codes too. If it '
            "means a missing value, give --missing NA."
        )
    met = {t for t, cell in zip(trimmed, written.cells, strict=True) if cell} & markers
    values = Values(written.codes, [None if t in markers else t for t in trimmed])
    return values, Cleaning(trimmed != written.cells, tuple(sorted(met)))


def _known_categories(written: Written, categories: Collection[Category]) -> Values:
    """A known category is never taken for padding or for a marker."""
    if any(type(category) is not str for category in categories):
        numbers = written.numbers(thorough=True)
        return Values(
            written.codes,
            [
                None if blank else _integer(cell, value)
                for cell, value, blank in zip(
                    written.cells, numbers.values.tolist(), written.blanks, strict=True
                )
            ],
        )
    known = set(categories) - written.named_markers - {""}
    markers = _markers(written, categories) - known
    cells = (cell if cell in known else cell.strip(" ") for cell in written.cells)
    return Values(written.codes, [None if cell in markers else cell for cell in cells])


def _integer(cell: str, value: float) -> Category | float:
    """Long integers are read from their digits, which a float would round."""
    if cell.strip().lstrip("+-").isdecimal() and len(cell) < 25 and value == value:
        return int(cell)
    return cell if np.isnan(value) else value
