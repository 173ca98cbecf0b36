"""Time every feature beside its fastest peer. Needs Linux.

    python -m benchmarks                       all jobs, in about 13 minutes on 2 cores
    python -m benchmarks train 50000           those whose names have all these words
    python -m benchmarks --list
    python -m benchmarks --no-peers predict    rulegen's side alone

Each side of a job runs in a process of its own, with its kernels loaded. The time is the
best of several runs, or one run if that takes over 3 s. Memory is the peak that a call adds
to its process, or a command's whole peak. The ratio is the peer's time over ours, and the
exit status is 1 if one is under its target.
"""

import argparse
import contextlib
import sys
import tempfile

from benchmarks.inputs import METHODS, Case
from benchmarks.jobs import OURS, all_jobs
from benchmarks.measure import apart
from benchmarks.tables import TABLES

ROW = "{:<40}{:>10}{:>7}  {:<13}{:>10}{:>7}{:>8}{:>8}  {}"
HEADINGS = ("job", "rulegen", "MB", "peer", "time", "MB", "ratio", "target", "")


def load_kernels():
    """Before any fork, so that every job has them."""
    for table in ("float32", "float64", "regression", "text", "sparse"):
        x, y = TABLES[table](300)
        for method in ("purity", "forest") if table == "sparse" else METHODS:
            if (table, method) != ("regression", "c4.5"):
                Case(table, 300, method).fit(OURS, x, y).predict(x)


def shown(cost):
    scale, unit = next(
        (scale, unit)
        for scale, unit in ((1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns"))
        if cost.seconds * scale >= 1
    )
    return f"{cost.seconds * scale:.3g} {unit}", f"{cost.megabytes:,.0f}"


def run(job, peers):
    """Prints the job's row, and tells whether it meets its target."""
    ours = apart(job.ours)
    if peers is None:
        print(ROW.format(job.name, *shown(ours), *[""] * 5, ours.remark), flush=True)
        return True
    is_new = job.shared is None or job.shared not in peers
    if is_new:
        peers[job.shared] = apart(job.theirs)
    theirs = peers[job.shared]
    ratio = theirs.seconds / ours.seconds
    is_met = ratio >= (job.target or 0)
    remarks = ("MISSED" * (not is_met), ours.remark, theirs.remark * is_new)
    cells = (job.name, *shown(ours), job.peer, *shown(theirs), f"{ratio:.2f}x")
    target = f"{job.target:g}x" if job.target else ""
    print(ROW.format(*cells, target, " ".join(filter(None, remarks))), flush=True)
    return is_met


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("words", nargs="*", help="each may be a choice: one,other")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    choices = [set(word.split(",")) for word in options.words]
    jobs = [j for j in all_jobs() if all(c & set(j.name.split()) for c in choices)]
    if not jobs:
        parser.error("no job has these words; see --list")
    if options.list:
        print(*(f"{job.name}, against {job.peer}" for job in jobs), sep="\n")
        return
    load_kernels()
    print(ROW.format(*HEADINGS), flush=True)
    peers, missed = None if options.no_peers else {}, []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for job in jobs:
            try:
                is_met = run(job, peers)
            except ChildProcessError:
                is_met = False
                print(f"{job.name}: FAILED", flush=True)
            missed += [job.name] * (not is_met)
    if missed:
        sys.exit(f"{len(missed)} of {len(jobs)} jobs fall short: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
