"""C4.5 against Weka's J48, and cross-validated CART against rpart.

    apt-get install weka r-cran-rpart
    python benchmarks/classics.py adult.csv.gz

Each side is timed from its own in-memory table, as the best of several fits in one
process. The larger table has each row ten times, with each number of a many-valued
column moved a little so that the copies differ. rpart grows to cp = 1e-4, the setting
at which its cross-validation sees the best size, and otherwise has its defaults.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_time, compare

import rulegen

FOLDS = 10
J48 = """
import weka.core.Instances;
class Fit {
  public static void main(String[] arguments) throws Exception {
    var table = new Instances(new java.io.FileReader(arguments[0]));
    table.setClassIndex(table.numAttributes() - 1);
    double best = 1e9, spent = 0;
    for (int i = 0; i < 5 && spent < 20; i++) {
      long start = System.nanoTime();
      new weka.classifiers.trees.J48().buildClassifier(table);
      double seconds = (System.nanoTime() - start) / 1e9;
      best = Math.min(best, seconds);
      spent += seconds;
    }
    System.out.println(best);
  }
}
"""
RPART = f"""
table <- read.csv(commandArgs(TRUE)[1], na.strings = "", stringsAsFactors = TRUE)
formula <- as.formula(paste(tail(names(table), 1), "~ ."))
fit <- function() system.time(rpart::rpart(formula, table, cp = 1e-4, xval = {FOLDS}))[[3]]
cat(min(fit(), fit()))
"""


def seconds_printed(*command):
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def write_arff(table, path):
    lines = ["@relation table"]
    for name in table:
        values = ",".join(f'"{value}"' for value in table[name].dropna().unique())
        is_number = pd.api.types.is_numeric_dtype(table[name])
        lines.append(
            f"@attribute {name} " + ("numeric" if is_number else f"{{{values}}}")
        )
    rows = table.to_csv(header=False, index=False, na_rep="?")
    path.write_text("\n".join([*lines, "@data", rows]))


def tenfold(table):
    larger, random = pd.concat([table] * 10, ignore_index=True), np.random.default_rng(
        0
    )
    for name in table.select_dtypes("number"):
        if table[name].nunique() > 50:
            moved = larger[name] * random.normal(1, 0.05, len(larger))
            larger[name] = moved.round()
    return larger


def run(table, folder):
    target, size = table.columns[-1], f"{len(table):,} rows"
    write_arff(table, folder / "table.arff")
    table.to_csv(folder / "table.csv", index=False)
    (folder / "Fit.java").write_text(J48)
    java = ("java", "-cp", "/usr/share/java/weka.jar", folder / "Fit.java")
    ours = best_time(lambda: rulegen.train(table, target, algorithm="c4.5"))[0]
    compare(f"C4.5, {size}", ours, J48=seconds_printed(*java, folder / "table.arff"))
    ours = best_time(
        lambda: rulegen.train(table, target, algorithm="cart", folds=FOLDS)
    )[0]
    rpart = seconds_printed("Rscript", "-e", RPART, folder / "table.csv")
    compare(f"CART, {FOLDS} folds, {size}", ours, rpart=rpart)


def main():
    table = pd.read_csv(sys.argv[1], keep_default_na=False, na_values=[""])
    for algorithm in ("cart", "c4.5"):  # compiles or loads the kernels
        rulegen.train(table[:500], table.columns[-1], algorithm=algorithm)
    with tempfile.TemporaryDirectory() as folder:
        run(table, Path(folder))
        run(tenfold(table), Path(folder))


if __name__ == "__main__":
    main()
