"""SQL that is longer than an engine takes with its default settings."""

import re

from rulegen.emit.sql.dialect import Dialect
from rulegen.errors import RulegenError

_MIB = 2**20


def is_too_long(text: str, dialect: Dialect) -> bool:
    limit = dialect.limits.bytes
    return limit is not None and len(text.encode()) > limit


def too_long(text: str, dialect: Dialect) -> RulegenError:
    limits = dialect.limits
    remedy = (
        f", or raise {limits.settings} and add --oversize" if limits.settings else ""
    )
    return RulegenError(
        f"The SQL would be {len(text.encode()):,} bytes, and {dialect.title} takes "
        f"{limits.bytes:,}. Train a smaller model with --max-leaf-nodes{remedy}."
    )


def with_room(text: str, dialect: Dialect, *, is_statement: bool) -> str:
    """With the setting that it needs: before a statement, or else in a comment."""
    raising = dialect.limits.raising
    if raising is None or not is_too_long(text, dialect):
        return text
    # At least a mebibyte is left for the query around it.
    setting = raising.format((len(text.encode()) // _MIB + 2) * _MIB)
    return (
        f"{setting};\n{text}"
        if is_statement
        else f"/* First run: {setting}; */\n{text}"
    )


def split_setting(text: str) -> tuple[str | None, str]:
    """The setting that `with_room` put first, if any, and the rest."""
    found = re.match(r"(?:/\* First run: )?(SET \w+ = \d+);(?: \*/)?", text)
    return (found[1], text[found.end() :]) if found else (None, text)
