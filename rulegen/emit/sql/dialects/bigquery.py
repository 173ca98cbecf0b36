"""BigQuery."""

from rulegen.emit.sql.dialect import (
    ALIASED,
    CONTROL,
    Binding,
    Dialect,
    Formulas,
    Limits,
    Moments,
    Names,
    Nan,
    Numbers,
    Strings,
)

DIALECT = Dialect(
    "BigQuery",
    Names(
        "``",
        escaped=rf"[`\\{{{CONTROL}]",
        escape=r"\x{0:02x}",
        max_length=300,
        ignores_case="all",
    ),
    Strings(
        "backslash",
        character=r"\x{0:02x}",
        of_column="CAST({0} AS STRING)",
        trim="TRIM({0}, ' ')",
        exact="COLLATE({0}, '')",
    ),
    Numbers(
        plain_thresholds=True,
        result="{0}",
        to_double="CAST({0} AS FLOAT64)",
        to_integer="CAST({0} AS INT64)",
        nan=Nan("IS_NAN({0})", "NOT IS_NAN({0})", is_greatest=False),
    ),
    timestamps=Moments(
        "TIMESTAMP '{date} {time}+00'",
        of_column="CAST({0} AS TIMESTAMP)",
        of_text="CAST({0} AS TIMESTAMP)",
    ),
    limits=Limits(bytes=2**20),
    formulas=Formulas(
        Binding(
            "(SELECT {body} FROM UNNEST([STRUCT({items})]) AS {scope})",
            ALIASED,
            most=None,
        ),
        pick="[{0}][ORDINAL({1})]",
    ),
)
