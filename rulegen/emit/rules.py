"""Numbered if-then rules as plain text."""

from collections.abc import Mapping, Sequence
from itertools import islice

from rulegen.emit.evidence import Evidence
from rulegen.emit.render import render
from rulegen.emit.review.captions import Captions
from rulegen.emit.review.document import Document
from rulegen.emit.review.listing import Rule, outcome
from rulegen.emit.review.lists import cut_short
from rulegen.emit.review.notes import one_answer
from rulegen.emit.review.numerals import padded, width
from rulegen.options.review import ReviewOptions
from rulegen.tree.model import TreeModel
from rulegen.tree.paths import leaf_conditions
from rulegen.tree.text.wording import Wording

# The longest list of categories that a rule holds when it stands without the notes.
_MOST_IN_A_LINE = 50
_MOST_IN_A_PREVIEW = 6


def to_rules(
    model: TreeModel, review: ReviewOptions, evidence: Evidence | None = None
) -> str:
    document = Document(model, review, evidence)
    blocks = [_block(r, document.wording, document.captions) for r in document.rules]
    return render("review/rules.txt.j2", document=document, blocks=blocks)


def rule_texts(model: TreeModel, lang: str = "en") -> list[str]:
    """Each rule on one line, in the order of their numbers."""
    captions = Captions(model, ReviewOptions(lang=lang).lang)
    wording = Wording(model.columns, lang, cut_short(lang, _MOST_IN_A_LINE))
    return [
        one_line(
            wording.conditions(conditions),
            captions.conclusion(model.target.answer(model.tree.nodes[leaf].value)),
            captions.say,
        )
        for leaf, conditions in leaf_conditions(model)
    ]


def preview(model: TreeModel, n: int) -> str:
    """The first `n` rules, for a terminal."""
    captions = Captions(model, "en")
    wording = Wording(model.columns, "en", cut_short("en", _MOST_IN_A_PREVIEW))
    first = enumerate(islice(leaf_conditions(model), n), start=1)
    blocks = [
        _block(Rule(number, leaf, asks, outcome(model, leaf, None)), wording, captions)
        for number, (leaf, asks) in first
    ]
    if (more := len(model.tree.rule_numbers) - n) > 0:
        blocks.append(captions.say["more rules"].format(f"{more:,}"))
    return "\n\n".join([*blocks, *one_answer(model, captions.say)])


def clauses(
    conditions: Sequence[str], conclusion: str, say: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Each part of a rule after its keyword."""
    tests = [(say["and" if i else "if"], text) for i, text in enumerate(conditions)]
    return [*tests, (say["then" if tests else "always"], conclusion)]


def one_line(conditions: Sequence[str], conclusion: str, say: Mapping[str, str]) -> str:
    return " ".join(map(" ".join, clauses(conditions, conclusion, say)))


def _block(rule: Rule, wording: Wording, captions: Captions) -> str:
    conclusion = captions.conclusion(rule.outcome.answer)
    parts = clauses(wording.conditions(rule.conditions), conclusion, captions.say)
    columns = width(parts[-1][0])
    parts += (("", line) for line in captions.lines(rule.outcome))
    lines = (f"  {padded(keyword, columns)} {text}" for keyword, text in parts)
    return "\n".join([captions.say["rule"].format(rule.number), *lines])
