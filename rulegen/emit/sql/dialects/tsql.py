"""SQL Server."""

import sys

from rulegen.emit.sql.dialect import Dialect, Limits, Moments, Names, Numbers, Strings

DIALECT = Dialect(
    "SQL Server",
    Names("[]", max_length=128, ignores_case="all", ignores_padding=True),
    Strings(
        prefix="N",
        character="NCHAR({0})",
        join=" + ",
        # Style 126 keeps every digit of a DATETIME.
        of_column="CONVERT(NVARCHAR(MAX), {0}, 126)",
        trim="LTRIM(RTRIM({0}))",
        exact="({0} + N'|') COLLATE Latin1_General_BIN2",
        terminator="|",
    ),
    Numbers(smallest=sys.float_info.min, float32="^REAL"),
    Moments("'{date}'", of_column="CAST({0} AS DATE)"),
    Moments(
        "CAST('{date} {time} +00:00' AS DATETIMEOFFSET)",
        of_text="CAST({0} AS DATETIMEOFFSET)",
    ),
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    # Of the ten levels allowed, one is for missing markers and one for the user.
    limits=Limits(nesting=8),
)
