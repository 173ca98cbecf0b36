"""The figures of the rules as the columns of a table."""

from collections.abc import Sequence
from typing import NamedTuple

from rulegen.emit.review.captions import Captions, figure_text
from rulegen.emit.review.figures import Figures
from rulegen.emit.review.listing import Rule


class FigureColumn(NamedTuple):
    field: str
    label: str
    # "training" or the name of the data, where both are shown.
    source: str
    # One for each rule.
    figures: list[float | None]

    @property
    def heading(self) -> str:
        return f"{self.source}: {self.label}" if self.source else self.label

    def texts(self) -> list[str]:
        return ["" if f is None else figure_text(self.field, f) for f in self.figures]


def figure_columns(rules: Sequence[Rule], captions: Captions) -> list[FigureColumn]:
    """Those in which some rule has a figure: training's first, then the data's."""
    outcomes = [rule.summary for rule in rules]
    source = captions.say["training"] if captions.data else ""

    def column(
        field: str, holders: Sequence[object], in_training: bool
    ) -> FigureColumn:
        return FigureColumn(
            field,
            captions.label(field, in_training),
            source if in_training else captions.data,
            [getattr(holder, field, None) for holder in holders],
        )

    columns = [
        *(column(f, [o.training for o in outcomes], True) for f in Figures._fields),
        *(column(f, outcomes, True) for f in ("probability", "weight")),
        *(column(f, [o.data for o in outcomes], False) for f in Figures._fields),
    ]
    return [c for c in columns if any(figure is not None for figure in c.figures)]
