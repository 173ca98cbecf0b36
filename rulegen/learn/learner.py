"""Training from start to end: sort, grow, prune, freeze."""

from collections.abc import Callable

import numpy as np

from rulegen.errors import RulegenError
from rulegen.jit import n_threads
from rulegen.learn.freeze import freeze, settle
from rulegen.learn.grow import grow
from rulegen.learn.grown import Grown
from rulegen.learn.presort import presort
from rulegen.learn.pruning.cost_complexity import grow_and_cross_validate, prune_at
from rulegen.learn.pruning.holdout import Holdout, hold_out, stratified_order
from rulegen.learn.pruning.pessimistic import collapse, prune_pessimistic
from rulegen.learn.pruning.validation import prune_early, prune_reduced_error
from rulegen.learn.recipe import make_recipe
from rulegen.learn.targets import make_target
from rulegen.options.training import Settings
from rulegen.routes import Array, reach_leaves
from rulegen.scores import Scores, score, score_answers
from rulegen.table.encoded import Dataset, Rows
from rulegen.tree.model import SizeScore, TreeModel

DEFAULT_VALIDATION_SHARE = 0.25
# Scoring trains once for each fold, or once in all from this many rows.
SCORING_FOLDS, ROWS_FOR_ONE_FOLD = 5, 10_000


class Learner:
    """One table, sorted once for the model and for the reruns that score it."""

    def __init__(
        self,
        data: Dataset,
        settings: Settings,
        validation: Rows | None = None,
        report: Callable[[str], None] = lambda detail: None,
    ) -> None:
        self.target = make_target(data, settings)
        self.recipe = make_recipe(data, settings)
        self._validation, self._report = validation, report
        self._threads = n_threads(settings.n_jobs)
        self._root = presort(data, self._threads)

    def fit(self) -> TreeModel:
        """The model. This overwrites the sorted table, so it trains last."""
        grown, trained_on, curve = self._fit(None)
        return freeze(grown, self.recipe, self._root, self.target, trained_on, curve)

    def score(self, model: TreeModel) -> Scores:
        """The scores of the fitted model on the whole table."""
        data = self.recipe.data
        place = {column.position: i for i, column in enumerate(data.columns)}
        places = np.array(
            [place[column.position] for column in model.columns], np.int64
        )
        return score(model, Rows(data.values, places, data.target))

    def score_unseen(self) -> tuple[Scores, str] | None:
        """Scores of the whole method, pruning included, on rows it was not given.

        Also says how they were got. None if the table is too small to spare a row.
        """
        data = self.recipe.data
        n_rows = len(data.target)
        n_folds = min(SCORING_FOLDS, n_rows)
        order = stratified_order(data.target, self.recipe.seeded(2))
        folds = [np.sort(order[fold::n_folds]) for fold in range(n_folds)]
        method = f"{n_folds}-fold cross-validation"
        if n_rows >= ROWS_FOR_ONE_FOLD:
            folds, method = folds[:1], "held-out rerun"
        answers = []
        for held in folds:
            given = np.ones(n_rows, bool)
            given[held] = False
            if np.count_nonzero(self.recipe.weights_of(np.flatnonzero(given))) < 2:
                return None
            grown = self._fit(given)[0]
            leaves = reach_leaves(grown.routes, data.values[held])
            answers.append((grown.values * self.recipe.y_scale, leaves))
        offsets = np.cumsum([0, *(len(values) for values, _ in answers)])
        values = np.concatenate([values for values, _ in answers])
        leaves = np.concatenate(
            [a[1] + n for a, n in zip(answers, offsets, strict=False)]
        )
        truth = data.target[np.concatenate(folds)]
        return score_answers(self.target, truth, values, leaves), method

    def _fit(
        self, given: Array | None
    ) -> tuple[Grown, Array | None, tuple[SizeScore, ...]]:
        """The tree of the `given` rows, the rows it was grown on, and its size curve."""
        recipe, root = self.recipe, self._root
        holdout = None
        if recipe.prune in ("reduced-error", "early"):
            given, holdout = self._set_aside(given)
        used = given
        if not recipe.weights.all():
            used = recipe.weights > 0 if given is None else given & (recipe.weights > 0)

        curve: tuple[SizeScore, ...] = ()
        if recipe.prune == "cv":
            grown, curve = grow_and_cross_validate(
                recipe, root, used, self._threads, self._report
            )
        else:
            grown = grow(
                recipe,
                root,
                used,
                self._threads,
                on_level=lambda depth: self._report(f"depth {depth}"),
            )
        if recipe.settings.ccp_alpha:
            grown = prune_at(grown, recipe.settings.ccp_alpha / recipe.unit)
        if recipe.policy.release_8:
            grown = collapse(grown)
        if recipe.prune == "pessimistic":
            rows = np.arange(len(recipe.data.target))
            grown = prune_pessimistic(
                grown, recipe, rows if used is None else rows[used]
            )
        grown = settle(grown, recipe, root)
        if holdout is not None:
            prune = prune_early if recipe.prune == "early" else prune_reduced_error
            grown = prune(grown, holdout, self.target)
        return grown, given, curve

    def _set_aside(self, given: Array | None) -> tuple[Array | None, Holdout]:
        """The rows left to grow on, and the validation rows."""
        recipe, rows = self.recipe, self._validation
        if rows is not None:
            assert rows.target is not None
            target = (
                rows.target if self.target.classes else rows.target / recipe.y_scale
            )
            values = rows.values[:, rows.places]
            return given, Holdout(values, target, np.ones(len(target)))
        share = recipe.settings.validation
        share = DEFAULT_VALIDATION_SHARE if share is None else share
        left = np.ones(len(recipe.data.target), bool) if given is None else given.copy()
        order = stratified_order(recipe.data.target, recipe.seeded(3))
        order = order[left[order] & (recipe.weights_of(order) > 0)]
        if not 0 < share < 1 or len(order) < 2:
            raise RulegenError(
                f"A share of {share} of {len(order):,} rows cannot be held out. "
                "Give validation a share between 0 and 1, or a table of its own."
            )
        n_held = min(max(1, round(share * len(order))), len(order) - 1)
        held = np.sort(
            order[((np.arange(n_held) + 0.5) * len(order) / n_held).astype(int)]
        )
        left[held] = False
        return left, hold_out(recipe, held)
