"""The exception behind every refusal."""

import difflib
import re
from collections.abc import Iterable

# In a URL that was given in place of a file. `Path` leaves one of its slashes.
_PASSWORD = re.compile(r"(\w://?[^\s:/@]{0,200}:)(?!password@)\S{1,500}@")


class RulegenError(ValueError):
    """Unusable input or a failed check. The message says where, what and how to fix it."""

    def __init__(self, message: str) -> None:
        super().__init__(_PASSWORD.sub(r"\1***@", message))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or nothing if none is close."""
    closest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {closest[0]!r}?" if closest else ""
