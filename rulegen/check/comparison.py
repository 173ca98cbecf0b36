"""Answers against the model's, added up over batches."""

from collections import Counter
from collections.abc import Iterable

from rulegen.check.report import SHOWN, Difference, Outcome, Report
from rulegen.check.subjects import Answers, Batch, Subject
from rulegen.errors import RulegenError
from rulegen.tree.model import TreeModel
from rulegen.tree.storage import fingerprint


class Comparison:
    def __init__(self, model: TreeModel, subjects: Iterable[Subject]) -> None:
        self._model = model
        self.outcomes = {subject: Outcome(subject.name) for subject in subjects}
        self._running = list(self.outcomes)
        self._rows: Counter[str] = Counter()
        self._reached: set[int] = set()

    def run(self, batch: Batch) -> None:
        """Run every subject on the batch. One that fails to run is not tried again."""
        self._count(batch)
        for subject in list(self._running):
            try:
                self._compare(subject, batch, subject.run(batch))
            except RulegenError as error:
                self._running.remove(subject)
                self.outcomes[subject].faults.append(str(error))

    def add_answers(self, subject: Subject, batch: Batch, answers: Answers) -> None:
        self._count(batch)
        self._compare(subject, batch, answers)

    def _count(self, batch: Batch) -> None:
        self._rows[batch.source] += len(batch.leaves)
        self._reached.update(batch.leaves)

    def report(self, notes: Iterable[str]) -> Report:
        return Report(
            fingerprint(self._model),
            dict(self._rows),
            len(self._reached),
            len(self._model.tree.rule_numbers),
            tuple(self.outcomes.values()),
            tuple(notes),
        )

    def _compare(self, subject: Subject, batch: Batch, answers: Answers) -> None:
        wrong: dict[int, tuple[str, object, object]] = {}
        for (output, right), found in zip(
            subject.expected.items(), answers, strict=True
        ):
            for i, (leaf, answer) in enumerate(zip(batch.leaves, found, strict=True)):
                if not subject.is_same(right[leaf], answer):
                    wrong.setdefault(i, (output, right[leaf], answer))
        outcome = self.outcomes[subject]
        outcome.rows += len(batch.leaves)
        outcome.n_different += len(wrong)
        for i in sorted(wrong)[: SHOWN - len(outcome.differences)]:
            leaf = batch.leaves[i]
            cells = {
                batch.columns[c].name: batch.cells[c][i] for c in self._tested(leaf)
            }
            row = f"{batch.source} row {batch.numbers[i] + 1:,}"
            rule = self._model.tree.rule_numbers[leaf]
            outcome.differences.append(Difference(row, rule, cells, *wrong[i]))

    def _tested(self, leaf: int) -> list[int]:
        """The columns tested on the way to this leaf, root first."""
        nodes, index, columns = self._model.tree.nodes, 0, []
        while (split := nodes[index].split) is not None:
            columns.append(split.column)
            # In preorder, a leaf is under the last child that does not come after it.
            index = max(child for child in nodes[index].children if child <= leaf)
        return columns
