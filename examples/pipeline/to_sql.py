"""From a fitted scikit-learn pipeline to checked SQL. Writes predict.sql here."""

from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import rulegen

penguins = pd.read_csv(Path(__file__).parents[1] / "penguins" / "penguins.csv")
pipeline = make_pipeline(
    make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["island", "sex"]),
        (StandardScaler(), ["bill_length_mm", "flipper_length_mm"]),
    ),
    RandomForestClassifier(20, max_depth=4, random_state=0),
).fit(penguins, penguins.species)

# The five lines.
model = rulegen.convert(pipeline, target="species")
assert (model.predict(penguins) == pipeline.predict(penguins)).all()
sql = Path("predict.sql")
sql.write_text(model.to_sql("duckdb", table="penguins"), encoding="utf-8")
print(model.verify(penguins, file=sql))
