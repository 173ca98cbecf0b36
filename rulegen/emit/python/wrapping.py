"""Black's layout in linear time.

The template writes each statement on one line, in black's style, so black has only the
long lines left to wrap. It takes them one at a time, because its time grows faster than
its input: 0.1 s for 1,000 lines, and over a minute for 100,000.
"""

import re
import textwrap
from functools import lru_cache

_WIDTH = 88
_INDENT = "    "
# A forest's leaves are too many for black, which leaves them alone with a line for each item.
_LEAF = re.compile(r"( +)return \(([\d.e, -]+\d)\)(  # rule \d+)")


def wrap_long_lines(source: str) -> str:
    return "\n".join(
        line if _fits(line) else _wrap(line) for line in source.split("\n")
    )


def _fits(line: str) -> bool:
    # Any character beyond ASCII may be two columns wide.
    return 2 * len(line) - len(line.encode("ascii", "ignore")) <= _WIDTH


@lru_cache(maxsize=4096)  # An ensemble's trees repeat their tests.
def _wrap(line: str) -> str:
    if found := _LEAF.fullmatch(line):
        margin, numbers, comment = found.groups()
        items = "".join(f"{margin}{_INDENT}{n},\n" for n in numbers.split(", "))
        return f"{margin}return (\n{items}{margin}){comment}"
    # Slow to import, and many small trees have no long line.
    import black

    code = line.lstrip(" ")
    margin = line[: -len(code)]
    before, after = [], []
    if code.endswith(","):
        # An item of a collection.
        before, after = ["_ = {"], ["}"]
        code, margin = _INDENT + code, margin.removeprefix(_INDENT)
    elif code.endswith(":"):
        before = ["if _:", _INDENT + "pass"] if code.startswith("elif ") else []
        after = [_INDENT + "pass"]
    mode = black.Mode(line_length=_WIDTH - len(margin))
    lines = black.format_str("\n".join([*before, code, *after]), mode=mode).splitlines()
    return textwrap.indent(
        "\n".join(lines[len(before) : len(lines) - len(after)]), margin
    )
