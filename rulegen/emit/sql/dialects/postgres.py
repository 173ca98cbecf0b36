"""PostgreSQL."""

from rulegen.emit.sql.dialect import (
    ALIASED,
    ZONED,
    Binding,
    Dialect,
    Formulas,
    Moments,
    Names,
    Nan,
    Numbers,
    Strings,
)

DIALECT = Dialect(
    "PostgreSQL",
    Names(significant_bytes=63, folds_to="lower"),
    # An enum takes no collation, and citext ignores it.
    Strings(
        holds_nul=False,
        of_column="{0}::text",
        exact='{0} COLLATE "C"',
        yes_or_no="CASE WHEN pg_typeof({0}) = 'boolean'::regtype THEN {2} ELSE {1} END",
    ),
    Numbers(
        plain_thresholds=True,
        result="{0}::float8",
        nan=Nan(
            "{0} = 'NaN'::float8",
            "{0} <> 'NaN'::float8",
            negated="-{0}::float8",
        ),
        float32="^REAL",
    ),
    # A bare string takes the column's type, with or without a time zone.
    timestamps=Moments(
        "'{date} {time}+00'",
        of_text=f"CAST({{0}} || CASE WHEN {{0}} ~ {ZONED} THEN '' ELSE ' Z' END "
        "AS timestamptz)",
    ),
    when_large="Run it after SET jit = off, or compiling can take longer than scoring.",
    formulas=Formulas(
        # Without the OFFSET, the planner would copy each value to where it is used.
        Binding("(SELECT {body} FROM (SELECT {items} OFFSET 0) AS {scope})", ALIASED),
        pick="(ARRAY[{0}])[{1}]",
    ),
)
