"""DuckDB."""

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
    Walk,
)

DIALECT = Dialect(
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
    Numbers(
        to_double="CAST({0} AS DOUBLE)",
        nan=Nan("isnan({0})", "NOT isnan({0})"),
        float32="^FLOAT",
    ),
    Moments("DATE '{date}'", "CAST({0} AS DATE)", units="{0} - DATE '1970-01-01'"),
    # epoch_us reads TIMESTAMP and TIMESTAMPTZ alike, in any session time zone.
    timestamps=Moments(
        "epoch_us(TIMESTAMP '{date} {time}')",
        of_column="epoch_us({0})",
        of_text=f"IF(regexp_matches({{0}}, {ZONED}), "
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
        # Inside a CASE, the planner does not search the trees for tests that they share,
        # which takes longer than it saves.
        shield="CASE WHEN {2} IS NULL OR {2} IS NOT NULL THEN {0} END",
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
