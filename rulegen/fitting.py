"""From a user's table and options to a learner, and what to tell the user about it."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from rulegen.errors import RulegenError
from rulegen.learn.gains import Gains, column_gains
from rulegen.learn.leaks import leaking_columns
from rulegen.learn.learner import Learner
from rulegen.learn.recipe import MIN_ROWS_FOR_CV
from rulegen.options.declare import distribute
from rulegen.options.tables import ColumnChoices, Reading
from rulegen.options.training import Settings
from rulegen.table.encoded import Dataset
from rulegen.table.scoring import read_rows
from rulegen.table.sources import load
from rulegen.table.table import listed, quoted
from rulegen.table.training import read_training
from rulegen.tree.columns import Target
from rulegen.tree.model import TreeModel


class Fitting:
    def __init__(
        self,
        data: Any,
        target: Any,
        options: Mapping[str, Any],
        report: Callable[[str], None] = lambda detail: None,
    ) -> None:
        settings, choices, reading = distribute(
            options, Settings, ColumnChoices, Reading
        )
        self.reading: Reading = reading
        self.table = load(data, reading)
        self.dataset = dataset = read_training(
            self.table,
            target,
            choices,
            reading,
            few_numbers_as_categories=settings.algorithm == "id3",
        )
        validation = None
        if settings.validation is not None and not isinstance(
            settings.validation, Real
        ):
            is_pair = isinstance(settings.validation, tuple)
            if is_pair and len(settings.validation) != 2:
                raise RulegenError(
                    "validation takes a table, a share or a pair (X, y)."
                )
            table, labels = (
                settings.validation if is_pair else (settings.validation, None)
            )
            known = Target(dataset.target_name, dataset.classes)
            validation = read_rows(
                table, dataset.columns, dataset.n_inputs, reading, known, labels
            )
            if dataset.classes and not (np.asarray(validation.target) >= 0).any():
                raise RulegenError(
                    f"No validation row has a class of {quoted(known.name)} that "
                    f"training has: {listed(dataset.classes)}. Spell them alike."
                )
        self.learner = Learner(dataset, settings, validation, report)

    def findings(self, model: TreeModel) -> Iterator[str]:
        """What about the trained model deserves a second look."""
        recipe = self.learner.recipe
        settings = recipe.settings
        if (recipe.algorithm, settings.prune, recipe.prune) == (
            "cart",
            None,
            "pessimistic",
        ):
            yield (
                f"Under {max(MIN_ROWS_FOR_CV, 2 * settings.folds)} rows are too few to "
                "choose a size by cross-validation, so pruning was pessimistic."
            )
        tested, target = {column.name for column in model.columns}, model.target
        for name, direction in (settings.monotone or {}).items():
            if name not in tested:
                answer = quoted(target.name)
                if target.positive is not None:
                    answer = (
                        f"the probability of {quoted(target.classes[target.positive])}"
                    )
                yield (
                    f"No rule tests {quoted(name)}, in which {answer} may only "
                    f"{'rise' if direction > 0 else 'fall'}. Check that direction."
                )
        for column in model.columns:
            if column.kind in ("date", "timestamp"):
                yield (
                    f"The rules test the {column.kind} {quoted(column.name)}, so all "
                    "rows later than these go one way. If it says when a row was "
                    "recorded, it may be a leak: leave it out with ignore."
                )
        if model.combine is None:
            yield from _about_the_rules(model, self.dataset)


def _about_the_rules(model: TreeModel, dataset: Dataset) -> Iterator[str]:
    target = model.target
    leaves = [model.tree.nodes[i] for i in model.tree.rule_numbers]
    answers = {target.answer(leaf.value) for leaf in leaves}
    if target.positive is not None and len(leaves) > 1 and len(answers) == 1:
        risks = [leaf.value[target.positive] for leaf in leaves]
        yield (
            f"Every rule predicts {quoted(answers.pop())}: the probability of "
            f"{quoted(target.classes[target.positive])} runs from {min(risks):.3g} to "
            f"{max(risks):.3g}, and the cutoff is {target.cutoff:g}. Use the "
            "probabilities, or set a cutoff in that range."
        )
    for leak in leaking_columns(model, dataset):
        yield (
            f"{quoted(leak)} alone predicts the target. If it is not known until "
            "the target is, it is a leak: leave it out with ignore."
        )


def measure_gains(
    data: Any, target: Any, options: Mapping[str, Any]
) -> tuple[Gains, tuple[str, ...]]:
    """The gains of the columns as ID3 sees them, and notes on how they were read."""
    choices, reading = distribute(options, ColumnChoices, Reading)
    dataset = read_training(
        data, target, choices, reading, few_numbers_as_categories=True
    )
    return column_gains(dataset), dataset.notes
