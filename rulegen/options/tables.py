"""Options for reading a table and choosing its columns."""

from dataclasses import dataclass
from typing import Any

from rulegen.options.declare import Options, option


@dataclass(frozen=True)
class Reading(Options):
    """Reading a file, where the file itself does not tell."""

    names: tuple[str, ...] | None = option(
        None, "Column names, for a table that has no header.", metavar="COLS", many=True
    )


@dataclass(frozen=True)
class ColumnChoices(Options):
    """Which columns to learn from, and as what."""

    task: str | None = option(
        None,
        "What to predict. Inferred from the target by default.",
        choices=("classification", "regression"),
    )
    features: tuple[str, ...] | None = option(
        None, "Learn from these columns only.", metavar="COLS", many=True
    )
    ignore: tuple[str, ...] = option(
        (), "Leave these columns out.", metavar="COLS", many=True
    )
    categorical: tuple[str, ...] = option(
        (), "Treat these columns as categories.", metavar="COLS", many=True
    )
    # From Python, also one number for each row.
    weight: Any = option(None, "The column that holds row weights.", metavar="COL")
