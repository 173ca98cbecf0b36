"""Snowflake."""

from rulegen.emit.sql.dialect import (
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
    "Snowflake",
    Names(max_length=255, folds_to="upper"),
    Strings(
        "backslash",
        character=r"\x{0:02x}",
        of_column="{0}::VARCHAR",
        exact="COLLATE({0}, 'utf8')",
    ),
    Numbers(
        plain_thresholds=True,
        result="'{0}'::DOUBLE",
        nan=Nan("{0} = 'NaN'::DOUBLE", "{0} <> 'NaN'::DOUBLE"),
    ),
    timestamps=Moments(
        "DATE_PART(EPOCH_MICROSECOND, '{date} {time}'::TIMESTAMP_NTZ)",
        of_column="DATE_PART(EPOCH_MICROSECOND, {0})",
        of_text=f"IFF(REGEXP_INSTR({{0}}, {ZONED}) > 0, "
        "DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP_TZ)), "
        "DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP_NTZ)))",
    ),
    formulas=Formulas(
        Binding(
            "TRANSFORM([[{items}]], {scope} -> {body})[0]::{type}",
            reference="{scope}[{index}]::DOUBLE",
            most=None,
        )
    ),
)
