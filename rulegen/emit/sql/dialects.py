"""Each dialect, as its differences from standard SQL."""

import sys

from rulegen.emit.sql.dialect import (
    Binding,
    Dialect,
    Formulas,
    Limits,
    Moments,
    Names,
    Nan,
    Numbers,
    Strings,
    Walk,
)

# Finds the offset from UTC in an ISO 8601 timestamp.
_ZONED = "':.*[Z+-]'"
_OFFSET = "'(Z|[+-][0-9]+:[0-9]+)$'"
_CONTROL = r"\x00-\x1f\x7f"
_ALIASED = "{value} AS {name}"

DUCKDB = Dialect(
    "DuckDB",
    Names(ignores_case="ascii"),
    Strings(
        # An ENUM takes no collation.
        of_column="{0}::VARCHAR",
        # With one argument, TRIM also takes off no-break and other spaces.
        trim="TRIM({0}, ' ')",
        exact='{0} COLLATE "binary"',
        yes_or_no="IF(typeof({0}) = 'BOOLEAN', {2}, {1})",
    ),
    Numbers(to_double="CAST({0} AS DOUBLE)", nan=Nan("isnan({0})", "NOT isnan({0})")),
    Moments("DATE '{date}'", "CAST({0} AS DATE)", units="{0} - DATE '1970-01-01'"),
    # epoch_us reads TIMESTAMP and TIMESTAMPTZ alike, in any session time zone.
    timestamps=Moments(
        "epoch_us(TIMESTAMP '{date} {time}')",
        of_column="epoch_us({0})",
        of_text=f"IF(regexp_matches({{0}}, {_ZONED}), "
        "epoch_us(CAST({0} AS TIMESTAMPTZ)), epoch_us(CAST({0} AS TIMESTAMP)))",
    ),
    formulas=Formulas(
        Binding(
            "list_transform([struct_pack({items})], lambda {scope}: {body})[1]",
            "{name} := {value}",
            # With a dot, a column of the same name as the scope would be preferred.
            reference="{scope}['{name}']",
            most=None,
        ),
        pick="[{0}][{1}]",
        # The planner would walk all the trees below each + of a chain.
        fold="list_reduce([{0}], lambda total, term: total + term)",
        # Behind a condition that it cannot settle, the planner leaves the trees alone.
        # Drawing out the tests that they share takes it minutes.
        shield="CASE WHEN random() < 2 THEN {0} END",
        walk=Walk(
            50_000,
            "'[{0}]'::INTEGER[]",
            "'[{0}]'::DOUBLE[]",
            "list_transform({0}, lambda {1}: {2})",
            "list_reduce({0}, lambda {1}, {2}: {3}, {4})",
            binds_lists=True,
        ),
    ),
)

_SQLITE_DATE = "date({0})"
# SQLite's own functions round to milliseconds, so the fraction is compared apart.
_SQLITE_TIMESTAMP = (
    "(datetime(substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789')), "
    "CAST('0' || substr({0}, 20) AS REAL))"
)
SQLITE = Dialect(
    "SQLite",
    # A misspelt name in double quotes would pass for a string.
    Names("``", ignores_case="ascii"),
    Strings(character="char({0})", exact="{0} COLLATE BINARY"),
    Numbers(
        plain_thresholds=True,
        result="{0}",
        rounds_twice=True,
        to_double="CAST({0} AS REAL)",
        # Preparing compares each bare constant with all before it, but not one in a call.
        among_many="ifnull({0}, 0)",
    ),
    Moments("'{date}'", _SQLITE_DATE, _SQLITE_DATE),
    Moments("('{date} {seconds}', {fraction})", _SQLITE_TIMESTAMP, _SQLITE_TIMESTAMP),
    # A column named "true" would take the place of the keyword.
    booleans=("0", "1"),
    # Older parsers have a stack of 100, which the query around the expression shares.
    limits=Limits(nesting=7),
    assumptions=("Numbers must be stored as numbers, and dates as ISO 8601 text.",),
    formulas=Formulas(
        Binding("(SELECT {body} FROM (SELECT {items}) AS {scope})", _ALIASED),
        greatest="max({0})",
        least="min({0})",
    ),
)

POSTGRES = Dialect(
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
        nan=Nan("{0} = 'NaN'::float8", "{0} <> 'NaN'::float8", negated="-{0}::float8"),
    ),
    # A bare string takes the column's type, with or without a time zone.
    timestamps=Moments(
        "'{date} {time}+00'",
        of_text=f"CAST({{0}} || CASE WHEN {{0}} ~ {_ZONED} THEN '' ELSE ' Z' END "
        "AS timestamptz)",
    ),
    when_large="Run it after SET jit = off, or compiling can take longer than scoring.",
    formulas=Formulas(
        # Without the OFFSET, the planner would copy each value to where it is used.
        Binding("(SELECT {body} FROM (SELECT {items} OFFSET 0) AS {scope})", _ALIASED),
        pick="(ARRAY[{0}])[{1}]",
    ),
)

MYSQL = Dialect(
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

SPARK = Dialect(
    "Spark",
    # Spark replaces ${x} before it parses, and a name has no escape for it.
    Names("``", impossible=r"\x00|\$\{", ignores_case="all"),
    # Going through BINARY drops a collation, and also parses in Spark 3.
    Strings(
        "backslash",
        character=r"\u{0:04x}",
        of_column="STRING({0})",
        exact="STRING(BINARY({0}))",
    ),
    Numbers(to_double="CAST({0} AS DOUBLE)", nan=Nan("isnan({0})", "NOT isnan({0})")),
    Moments("DATE '{date}'", "CAST({0} AS DATE)", units="unix_date({0})"),
    # A bare string takes the column's type, with or without a time zone.
    timestamps=Moments(
        "'{date} {time}Z'",
        of_text=f"CAST(IF({{0}} RLIKE {_ZONED}, {{0}}, "
        "CAST({0} AS TIMESTAMP_NTZ) || 'Z') AS TIMESTAMP)",
        units="IF(typeof({0}) = 'timestamp', unix_micros(CAST({0} AS TIMESTAMP)), "
        "unix_micros(CAST(CAST({0} AS TIMESTAMP_NTZ) || 'Z' AS TIMESTAMP)))",
    ),
    formulas=Formulas(
        Binding(
            "transform(array(struct({items})), {scope} -> {body})[0]",
            _ALIASED,
            most=None,
        ),
        pick="element_at(array({0}), {1})",
        # A lambda is interpreted. Generating Java for many trees exhausts the driver.
        shield="transform(array(0), {1} -> {0})[0]",
        shield_from=500,
        walk=Walk(
            3_000,
            "CAST(split('{0}', ',') AS ARRAY<INT>)",
            "CAST(split('{0}', ',') AS ARRAY<DOUBLE>)",
            "transform({0}, {1} -> {2})",
            "aggregate({0}, {4}, ({1}, {2}) -> {3})",
            array="array({0})",
            item="element_at({0}, {1})",
            # Each use of a named value carries the types of them all.
            from_trees=200,
        ),
    ),
)

_CLICKHOUSE_YEARS = range(1900, 2300)
CLICKHOUSE = Dialect(
    "ClickHouse",
    Names("``", escaped=rf"[`\\{{{_CONTROL}]", escape=r"\x{0:02x}"),
    Strings("backslash", character=r"\x{0:02x}", of_column="toString({0})"),
    Numbers(
        plain_thresholds=True,
        result="{0}",
        to_double="toFloat64(TRIM(toString({0})))",
        to_integer="toInt64(TRIM(toString({0})))",
        nan=Nan(
            "isNaN(toFloat64({0}))", "NOT isNaN(toFloat64({0}))", is_greatest=False
        ),
    ),
    Moments(
        "toDate32('{date}')",
        "toDate32({0})",
        "toDate32({0})",
        _CLICKHOUSE_YEARS,
        "toInt32({0})",
    ),
    Moments(
        "toDateTime64('{date} {time}', 6, 'UTC')",
        of_text="parseDateTime64BestEffort({0}, 6, 'UTC')",
        years=_CLICKHOUSE_YEARS,
        units="toUnixTimestamp64Micro(toDateTime64({0}, 6, 'UTC'))",
    ),
    limits=Limits(
        bytes=256 * 2**10,
        settings="max_query_size, max_ast_elements and max_expanded_ast_elements",
        raising="SET max_query_size = {0}",
    ),
    formulas=Formulas(
        Binding(
            "arrayMap({scope} -> {body}, [tuple({items})])[1]",
            reference="tupleElement({scope}, {number})",
            most=None,
        ),
        pick="[{0}][{1}]",
        walk=Walk(
            2_000,
            "JSONExtract('[{0}]', 'Array(Int32)')",
            # A cast from text can miss by the last bit.
            "JSONExtract('[{0}]', 'Array(Float64)')",
            "arrayMap({1} -> {2}, {0})",
            "arrayFold(({1}, {2}) -> {3}, {0}, {4})",
            infinity="{0}inf",
        ),
    ),
)

TSQL = Dialect(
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
    Numbers(smallest=sys.float_info.min),
    Moments("'{date}'", of_column="CAST({0} AS DATE)"),
    Moments(
        "CAST('{date} {time} +00:00' AS DATETIMEOFFSET)",
        of_text="CAST({0} AS DATETIMEOFFSET)",
    ),
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    # Of the ten levels allowed, one is for missing markers and one for the user.
    limits=Limits(nesting=8),
)

BIGQUERY = Dialect(
    "BigQuery",
    Names(
        "``",
        escaped=rf"[`\\{{{_CONTROL}]",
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
            _ALIASED,
            most=None,
        ),
        pick="[{0}][ORDINAL({1})]",
    ),
)

SNOWFLAKE = Dialect(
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
        of_text=f"IFF(REGEXP_INSTR({{0}}, {_ZONED}) > 0, "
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

ANSI = Dialect(
    "standard SQL",
    limits=Limits(nesting=8),
    assumptions=(
        "The engine must read 0.1e0 as a double and store missing numbers as NULL, not NaN.",
        "It must compare text exactly, pad none with spaces, and tell empty text from NULL.",
        "A column that is trimmed or has missing markers must be stored as text.",
    ),
)

DIALECTS = {
    "duckdb": DUCKDB,
    "sqlite": SQLITE,
    "postgres": POSTGRES,
    "mysql": MYSQL,
    "spark": SPARK,
    "clickhouse": CLICKHOUSE,
    "tsql": TSQL,
    "bigquery": BIGQUERY,
    "snowflake": SNOWFLAKE,
    "ansi": ANSI,
}
