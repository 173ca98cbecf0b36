"""The members of parsed JSON objects: each known, and each of the right type."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, repeat
from typing import Any, NoReturn, TypeVar

from rulegen.errors import RulegenError

T = TypeVar("T")

# What a value may be, by the words that a message uses for it.
_TYPES: dict[str, set[type]] = {
    "text": {str},
    "a whole number": {int},
    "a finite number": {int, float},
    "true or false": {bool},
    "text, a number, true or false": {str, int, float, bool},
    "a list": {list},
    "an object": {dict},
}
TEXT, WHOLE, NUMBER, FLAG, SCALAR, LIST, OBJECT = _TYPES
_REQUIRED: Any = object()


class JsonObjects:
    """Objects of one kind, from which one member at a time is taken.

    A model may have millions of nodes, so a member is checked in all of them at once.
    """

    def __init__(
        self,
        objects: Sequence[dict[str, Any]],
        place: str,
        numbers: Sequence[int] | None = None,
    ) -> None:
        """For messages, `place` names their list and `numbers` their places in it."""
        self._objects, self._place, self.numbers = objects, place, numbers or []
        self._is_list = numbers is not None

    def __len__(self) -> int:
        return len(self._objects)

    def place(self, i: int, key: str) -> str:
        return f"{self._place}{f'[{self.numbers[i]}].' if self._is_list else ''}{key}"

    def refuse(self, i: int, key: str, problem: str) -> NoReturn:
        raise RulegenError(f"{self.place(i, key)}: {problem}")

    def having(self, key: str) -> "JsonObjects":
        return self.where([key in members for members in self._objects])

    def where(self, chosen: Sequence[bool]) -> "JsonObjects":
        objects = list(compress(self._objects, chosen))
        return JsonObjects(objects, self._place, list(compress(self.numbers, chosen)))

    def take(self, key: str, expected: str, default: Any = _REQUIRED) -> list[Any]:
        if default is _REQUIRED:
            values = present = self._pop(key, _REQUIRED)
        else:
            values = self._pop(key, None)
            present = [value for value in values if value is not None]
        kinds = set(map(type, present))
        if _problem(present, kinds, expected):
            for i, value in enumerate(values):
                if value is _REQUIRED:
                    self.refuse(i, key, f"this key is absent. It must hold {expected}.")
                if value is not None or default is _REQUIRED:
                    self.check(i, key, value, expected)
        if expected is NUMBER and int in kinds:
            values = [None if value is None else float(value) for value in values]
        if len(present) == len(values) or default is None:
            return values
        return [default if value is None else value for value in values]

    def take_all(
        self, key: str, expected: str, default: Any = _REQUIRED
    ) -> list[tuple[Any, ...]]:
        lists = self.take(key, LIST, default)
        return self.tuples(lists, expected, lambda i: (i, key))

    def tuples(
        self,
        lists: Sequence[Sequence[Any]],
        expected: str,
        origin: Callable[[int], tuple[int, str]],
    ) -> list[tuple[Any, ...]]:
        """`origin` gives the object and the key from which each list came."""
        items = list(chain.from_iterable(lists))
        kinds = set(map(type, items))
        if _problem(items, kinds, expected):
            for number, values in enumerate(lists):
                i, key = origin(number)
                for j, value in enumerate(values):
                    self.check(i, f"{key}[{j}]", value, expected)
        if expected is NUMBER and int in kinds:
            return [tuple(map(float, values)) for values in lists]
        return list(map(tuple, lists))

    def choose(self, key: str, choices: Sequence[str]) -> list[Any]:
        values = self.take(key, TEXT)
        for value in dict.fromkeys(values):
            if value not in choices:
                problem = f"{shown(value)} is not one of {', '.join(choices)}."
                self.refuse(values.index(value), key, problem)
        return values

    def check(self, i: int, key: str, value: Any, expected: str) -> None:
        if problem := _problem([value], {type(value)}, expected):
            self.refuse(i, key, problem.format(shown(value)))

    def finish(self) -> None:
        """Refuse any member that was not taken."""
        for i in compress(range(len(self)), self._objects):
            key = shown(next(iter(self._objects[i])))
            self.refuse(i, key, "this key has no meaning here. Remove it.")

    def _pop(self, key: str, absent: object) -> list[Any]:
        return list(map(dict.pop, self._objects, repeat(key), repeat(absent)))


class JsonObject:
    """One object."""

    def __init__(self, members: dict[str, Any], place: str) -> None:
        self._only = JsonObjects([members], place)

    def refuse(self, key: str, problem: str) -> NoReturn:
        self._only.refuse(0, key, problem)

    def take(self, key: str, expected: str, default: Any = _REQUIRED) -> Any:
        return self._only.take(key, expected, default)[0]

    def take_all(self, key: str, expected: str, default: Any = _REQUIRED) -> Any:
        return self._only.take_all(key, expected, default)[0]

    def choose(self, key: str, choices: Sequence[str]) -> Any:
        return self._only.choose(key, choices)[0]

    def read(self, reader: Callable[["JsonObject"], T]) -> T:
        """What the reader makes of the members, which must leave none."""
        value = reader(self)
        self._only.finish()
        return value

    def within(self, key: str, reader: Callable[["JsonObject"], T]) -> T:
        return self._inner(key, self.take(key, OBJECT)).read(reader)

    def optional(self, key: str, reader: Callable[["JsonObject"], T]) -> T | None:
        members = self.take(key, OBJECT, None)
        return None if members is None else self._inner(key, members).read(reader)

    def each(
        self, key: str, reader: Callable[["JsonObject"], T], default: Any = _REQUIRED
    ) -> Iterator[T]:
        for i, members in enumerate(self.take_all(key, OBJECT, default)):
            yield self._inner(f"{key}[{i}]", members).read(reader)

    def objects(self, key: str) -> JsonObjects:
        objects = self.take_all(key, OBJECT)
        return JsonObjects(objects, self._only.place(0, key), range(len(objects)))

    def _inner(self, key: str, members: dict[str, Any]) -> "JsonObject":
        return JsonObject(members, self._only.place(0, f"{key}."))


def _problem(values: Sequence[Any], kinds: set[type], expected: str) -> str | None:
    """What is wrong with some of these values, whose types are `kinds`."""
    if not kinds <= _TYPES[expected]:
        return f"expected {expected}, found {{}}."
    if str in kinds:
        texts = [value for value in set(values) if type(value) is str]
        if not _is_unicode("".join(texts)):
            return "{} holds half of a surrogate pair."
        values = [value for value in set(values) if type(value) is not str]
    if kinds & {int, float} and not _are_finite(values):
        return "expected a finite number, found {}."
    return None


def _are_finite(numbers: Sequence[float]) -> bool:
    try:
        return all(map(math.isfinite, numbers))
    except OverflowError:
        return False


def _is_unicode(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= c <= "\udfff" for c in text)


def shown(value: object) -> str:
    if isinstance(value, list | dict):
        return LIST if isinstance(value, list) else OBJECT
    text = json.dumps(value, ensure_ascii=not str(value).isprintable())
    return text if len(text) <= 60 else text[:57] + "..."
