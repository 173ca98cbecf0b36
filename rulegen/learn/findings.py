"""What about a trained model deserves a second look."""

from collections.abc import Iterator

from rulegen.learn.leaks import leaking_columns
from rulegen.learn.recipe import MIN_ROWS_FOR_CV, Recipe
from rulegen.packed import PackedTree
from rulegen.routes import COLUMN
from rulegen.table.encoded import Dataset
from rulegen.table.table import quoted
from rulegen.tree.model import TreeModel


def findings(model: TreeModel, recipe: Recipe, data: Dataset) -> Iterator[str]:
    """`data` is the training rows, or a sample of them."""
    settings, target = recipe.settings, model.target
    is_default_cart = recipe.algorithm == "cart" and settings.prune is None
    if is_default_cart and recipe.prune == "pessimistic":
        yield (
            f"Under {max(MIN_ROWS_FOR_CV, 2 * settings.folds)} rows are too few to "
            "choose a size by cross-validation, so pruning was pessimistic."
        )
    for name, direction in (settings.monotone or {}).items():
        if all(column.name != name for column in model.columns):
            answer = quoted(target.name)
            if target.positive is not None:
                answer = f"the probability of {quoted(target.classes[target.positive])}"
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
    if model.combine is not None:
        return
    if target.positive is not None:
        yield from _one_answer(model, target.positive)
    for leak in leaking_columns(model, data):
        yield (
            f"{quoted(leak)} alone predicts the target. If it is not known until "
            "the target is, it is a leak: leave it out with ignore."
        )


def _one_answer(model: TreeModel, positive: int) -> Iterator[str]:
    assert isinstance(model.tree, PackedTree)
    target, packing = model.target, model.tree.packing
    leaves = packing.values[packing.routes.links[:, COLUMN] < 0]
    risks = leaves[:, positive]
    low, high = leaves[risks.argmin()].tolist(), leaves[risks.argmax()].tolist()
    if len(leaves) > 1 and (answer := target.answer(low)) == target.answer(high):
        yield (
            f"Every rule predicts {quoted(answer)}: the probability of "
            f"{quoted(target.classes[positive])} runs from {low[positive]:.3g} to "
            f"{high[positive]:.3g}, and the cutoff is {target.cutoff:g}. Use the "
            "probabilities, or set a cutoff in that range."
        )
