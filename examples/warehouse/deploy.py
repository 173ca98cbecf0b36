"""Put a model to work in a DuckDB file: as a view, and as a macro for dbt.

python deploy.py MODEL PENGUINS_CSV
"""

import sys
from pathlib import Path

import duckdb

import rulegen

HERE = Path(__file__).parent
model_path, csv_path = sys.argv[1:]
model = rulegen.load(model_path)

with duckdb.connect(HERE / "warehouse.duckdb") as warehouse:
    warehouse.execute(
        "CREATE OR REPLACE TABLE penguins AS FROM read_csv(?)", [csv_path]
    )
    warehouse.execute(f"""
        CREATE OR REPLACE VIEW scored_penguins AS
        SELECT
          *,
          {model.to_sql()} AS prediction,
          {model.to_sql(value="rule")} AS rule
        FROM penguins
        """)
    warehouse.sql(
        "SELECT rule, prediction, count(*) AS birds FROM scored_penguins "
        "GROUP BY ALL ORDER BY rule"
    ).show()

# The dbt model joins the table to another, so each column is read from the alias p.
macro = HERE / "dbt" / "macros" / "predicted_species.sql"
macro.parent.mkdir(exist_ok=True)
macro.write_text(
    "{% macro predicted_species() %}{% raw %}\n"
    + model.to_sql(prefix="p")
    + "{% endraw %}{% endmacro %}\n",
    encoding="utf-8",
)
