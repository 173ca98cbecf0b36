"""The rules with all that surrounds them, ready for a layout: text, Markdown or HTML."""

from rulegen.emit.evidence import Evidence
from rulegen.emit.review.captions import Captions
from rulegen.emit.review.listing import all_rules, chosen, named_class
from rulegen.emit.review.lists import NamedLists
from rulegen.emit.review.notes import closing, figure_notes, opening
from rulegen.options.review import ReviewOptions
from rulegen.tree.model import TreeModel
from rulegen.tree.storage import fingerprint
from rulegen.tree.text.literals import value_text
from rulegen.tree.text.wording import Wording


class Frame:
    """The title and the notes of any list of rules."""

    def __init__(
        self, model: TreeModel, lang: str, evidence: Evidence | None = None
    ) -> None:
        self.captions = Captions(model, lang, evidence)
        self.say = self.captions.say
        self.title = self.say["title"].format(self.captions.target)
        self.model_line = self.say["model"].format(fingerprint(model))
        self.opening: list[str] = []
        self._figure_notes: list[str] = []
        self._lists = NamedLists(lang)
        self.wording = Wording(model.columns, lang, self._lists)

    def closing(self) -> dict[str, list[str]]:
        """Call it last: it covers the conditions worded so far."""
        return closing(self.wording, self._lists, self.captions, self._figure_notes)


class Document(Frame):
    def __init__(
        self, model: TreeModel, review: ReviewOptions, evidence: Evidence | None
    ) -> None:
        super().__init__(model, review.lang, evidence)
        rules = all_rules(model, evidence)
        self.rules = chosen(rules, model.target, review)
        self.opening += opening(model, rules, self.captions, evidence)
        if review.only is not None:
            label = value_text(named_class(model.target, review.only))
            self.opening.append(self.say["only"].format(label, f"{len(self.rules):,}"))
        self._figure_notes += figure_notes(model, rules, self.captions)
