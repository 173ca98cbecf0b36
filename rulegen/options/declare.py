"""An option is a field of a frozen dataclass; the command line is built from the fields."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from rulegen.errors import RulegenError, suggestion

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Declaration:
    help: str
    # Turns the text typed on the command line into the value; raises ValueError.
    parse: Callable[[str], object]
    metavar: str | None
    choices: tuple[str, ...]
    # The option may be repeated, and its value is a tuple.
    many: bool


def option(
    default: T,
    help: str,
    *,
    parse: Callable[[str], object] = str,
    metavar: str | None = None,
    choices: tuple[str, ...] = (),
    many: bool = False,
) -> T:
    """Declare an option. One whose default is False is a flag."""
    declaration = Declaration(help, parse, metavar, choices, many)
    return dataclasses.field(default=default, metadata={"option": declaration})


class Options:
    """The base of every group of options: checks choices and makes lists tuples."""

    @classmethod
    def declared(cls) -> dict[str, Declaration]:
        fields: dict[str, dataclasses.Field[Any]] = vars(cls)["__dataclass_fields__"]
        return {name: field.metadata["option"] for name, field in fields.items()}

    def __post_init__(self) -> None:
        for name, declaration in self.declared().items():
            value = getattr(self, name)
            if value is None:
                continue
            if declaration.many:
                several = isinstance(value, Iterable) and not isinstance(value, str)
                object.__setattr__(self, name, tuple(value) if several else (value,))
            elif declaration.choices and value not in declaration.choices:
                allowed = ", ".join(declaration.choices)
                raise RulegenError(
                    f"{name} cannot be {value!r}. Use one of: {allowed}."
                )


def distribute(given: Mapping[str, Any], *groups: type[Options]) -> list[Any]:
    """One instance of each group, each built from its own keywords among `given`."""
    names = [group.declared() for group in groups]
    for name in given:
        if not any(name in declared for declared in names):
            known = [known for declared in names for known in declared]
            raise RulegenError(f"There is no option {name!r}.{suggestion(name, known)}")
    return [
        group(**{name: value for name, value in given.items() if name in declared})
        for group, declared in zip(groups, names, strict=True)
    ]
