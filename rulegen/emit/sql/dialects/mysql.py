"""MySQL."""

from rulegen.emit.sql.dialect import (
    Binding,
    Dialect,
    Formulas,
    Limits,
    Moments,
    Names,
    Numbers,
    Strings,
)

_OFFSET = "'(Z|[+-][0-9]+:[0-9]+)$'"

DIALECT = Dialect(
    "MySQL",
    Names(
        "``",
        impossible=r"[\x00\U00010000-\U0010ffff]|[ \t-\r]\Z",
        max_length=64,
        ignores_case="all",
    ),
    # Binary collations still ignore trailing spaces.
    Strings(
        "hex",
        prefix="_utf8mb4",
        of_column="CONVERT({0} USING utf8mb4)",
        exact="CAST({0} AS BINARY)",
    ),
    Numbers(
        plain_thresholds=True,
        to_double="CAST({0} AS DOUBLE)",
        to_integer="CAST({0} AS SIGNED)",
        float32="^FLOAT",
    ),
    timestamps=Moments(
        "TIMESTAMP '{date} {time}'",
        of_text=f"(CAST(REGEXP_REPLACE({{0}}, {_OFFSET}, '') AS DATETIME(6)) - INTERVAL "
        f"COALESCE(NULLIF(NULLIF(REGEXP_SUBSTR({{0}}, {_OFFSET}), ''), 'Z'), '0:0') "
        "HOUR_MINUTE)",
        assumption="A TIMESTAMP column, unlike a DATETIME, needs a session in UTC.",
    ),
    limits=Limits(bytes=16 * 2**20, settings="max_allowed_packet"),
    formulas=Formulas(
        # Only JSON_TABLE sees the outer row. RAND() keeps MariaDB from reusing the answer
        # of an earlier row whose text is the same but for letter case.
        Binding(
            "(SELECT {body} FROM JSON_TABLE(JSON_ARRAY({items}), '$' COLUMNS ({names})) "
            "AS {scope} WHERE RAND() >= 0)",
            declaration="{name} DOUBLE PATH '$[{index}]'",
            most=1000,
        )
    ),
)
