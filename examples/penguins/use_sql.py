"""Use the generated expression inside a query of your own."""

from pathlib import Path

import duckdb

predicted = Path("built/predict.sql").read_text("utf-8")
query = f"""
SELECT species, {predicted} AS predicted, count(*) AS birds
FROM 'penguins.csv'
GROUP BY ALL
ORDER BY ALL
"""
for row in duckdb.sql(query).fetchall():
    print(*row)
