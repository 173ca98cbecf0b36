"""`rulegen build` of the penguins as a whole process, against the usual script.

    python benchmarks/startup.py

The first run is timed with an empty kernel cache.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import best_time, compare

PENGUINS = (
    Path(__file__).resolve().parents[1] / "examples" / "penguins" / "penguins.csv"
)
SCRIPT = """
import sys, m2cgen, pandas
from sklearn.tree import DecisionTreeClassifier
table = pandas.read_csv(sys.argv[1])
tree = DecisionTreeClassifier().fit(
    pandas.get_dummies(table.drop(columns="species")), table["species"]
)
open("peer.py", "w").write(m2cgen.export_to_python(tree))
"""


def main():
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments):
            subprocess.run(
                [sys.executable, *arguments],
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))},
                check=True,
                capture_output=True,
            )

        def build():
            run("-m", "rulegen", "build", PENGUINS, "-t", "species")

        script = best_time(lambda: run("-c", SCRIPT, PENGUINS))[0]
        compare("build, first run", best_time(build, most=1)[0], script=script)
        compare("build", best_time(build)[0], script=script)


if __name__ == "__main__":
    main()
