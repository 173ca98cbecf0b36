"""What `verify` found."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rulegen.table.table import counted, quoted

SHOWN = 5
_SHOWN_CELLS = 12


@dataclass(frozen=True)
class Difference:
    """One row on which some code and the model disagree."""

    # Such as "boundary row 12" or "data row 40".
    row: str
    # None in an ensemble.
    rule: int | None
    # The cells that are tested on the row's way.
    cells: Mapping[str, object]
    # Such as "prediction".
    output: str
    expected: object
    found: object

    def __str__(self) -> str:
        cells = [f"{quoted(name)}: {cell!r}" for name, cell in self.cells.items()]
        shown = cells[:_SHOWN_CELLS] + ["..."] * (len(cells) > _SHOWN_CELLS)
        rule = "" if self.rule is None else f", rule {self.rule}"
        text = (
            f"{self.row}{rule}: the {self.output} should be "
            f"{self.expected!r}, and the code gives {self.found!r}"
        )
        return f"{text}\n    {', '.join(shown)}" if shown else text


@dataclass
class Verdict:
    """How one piece of code fared."""

    name: str
    rows: int = 0
    n_different: int = 0
    # The first few, each on a row of its own.
    differences: list[Difference] = field(default_factory=list)
    # What is wrong apart from answers: the code is stale or does not run.
    faults: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.n_different or self.faults)

    def __str__(self) -> str:
        if self.n_different:
            verdict = f"differs on {self.n_different:,} of {counted(self.rows, 'row')}"
        elif self.faults:
            verdict = "fails"
        else:
            verdict = f"agrees on {counted(self.rows, 'row')}"
        details = (f"  {detail}" for detail in (*self.faults, *self.differences))
        return "\n".join([f"{self.name} {verdict}.", *details])


@dataclass(frozen=True)
class Report:
    fingerprint: str
    # By where they came from, such as "boundary" and "data".
    rows_by_source: Mapping[str, int]
    rules_reached: int
    n_rules: int
    verdicts: tuple[Verdict, ...]
    # Code that was not run, sampling, and advice on a table's column types.
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.verdicts)

    @property
    def rows(self) -> int:
        return sum(self.rows_by_source.values())

    def __str__(self) -> str:
        sources = self.rows_by_source.items()
        rows = " and ".join(counted(n, f"{source} row") for source, n in sources)
        summary = (
            f"Checked model {self.fingerprint} on {rows}, which reach "
            f"{self.rules_reached:,} of {counted(self.n_rules, 'rule')}."
        )
        return "\n".join([summary, *map(str, self.verdicts), *self.notes])
