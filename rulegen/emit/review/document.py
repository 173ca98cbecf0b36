"""The rules with all that surrounds them, ready for a layout: text, Markdown or HTML."""

from rulegen.emit.evidence import Evidence
from rulegen.emit.review.captions import Captions
from rulegen.emit.review.listing import all_rules, brief_rules, chosen
from rulegen.emit.review.lists import NamedLists
from rulegen.emit.review.notes import closing, figure_notes, opening
from rulegen.options.review import ReviewOptions
from rulegen.tree.model import TreeModel
from rulegen.tree.storage import fingerprint
from rulegen.tree.text.literals import value_text
from rulegen.tree.text.wording import Wording, in_full


class Document:
    """With `brief`, the rules are the entries of the short list, which have no figures."""

    def __init__(
        self,
        model: TreeModel,
        review: ReviewOptions,
        evidence: Evidence | None,
        name_lists: bool = True,
    ) -> None:
        self.captions = captions = Captions(model, review.lang, evidence)
        self.say = say = captions.say
        self.title = say["title"].format(captions.target)
        self.model_line = say["model"].format(fingerprint(model))
        self.is_brief = review.brief
        self._lists = NamedLists(review.lang)
        lister = self._lists if name_lists else in_full
        self.wording = Wording.of(model, review.lang, lister)
        self._figure_notes: list[str] = []
        if review.brief:
            self.rules = brief_rules(model)
            n_rules = f"{len(model.tree.rule_numbers):,}"
            self.opening = say["brief"].format(n_rules).split("\n")
            return
        rules = all_rules(model, evidence)
        self.rules = chosen(rules, model.target, review)
        self.opening = list(opening(model, rules, captions, evidence))
        if review.only is not None:
            only = model.target.class_named(review.only, "--only")
            label = value_text(model.target.classes[only])
            self.opening.append(say["only"].format(label, f"{len(self.rules):,}"))
        self._figure_notes += figure_notes(model, rules, captions)

    def closing(self) -> dict[str, list[str]]:
        """Call it last: it covers the conditions worded so far."""
        return closing(self.wording, self._lists, self.captions, self._figure_notes)
