"""The exception behind every refusal."""

import difflib
from collections.abc import Iterable


class RulegenError(ValueError):
    """Unusable input or a failed check. The message says where, what and how to fix it."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or nothing if none is close."""
    closest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {closest[0]!r}?" if closest else ""
