"""Turns what is wrong with an input into a message with the field, the bad value and the mend."""

import difflib
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief, printable

Location = tuple[str | int, ...]
_MOST_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Problem:
    location: Location
    message: str
    is_an_undeclared_variable: bool = False


class UndeclaredVariable(InputError):
    """Among what is wrong with a plan is a variable that nothing declares."""


@dataclass(frozen=True, slots=True)
class Source:
    """The file that a value came from, and the line of each of its parts."""

    name: str
    lines: Mapping[Location, int] = field(default_factory=dict)
    prefix: Location = ()
    # Where the parts are from that an `include` brought in or moved.
    moved: Mapping[Location, "Source"] = field(default_factory=dict)

    def at(self, location: Location) -> "Source":
        return Source(self.name, self.lines, self.prefix + location)

    def place(self, location: Location = ()) -> str:
        """To stand before a message."""
        for length in range(len(location), 0, -1):
            if origin := self.moved.get(location[:length]):
                return origin.place(location[length:])
        return f"{self.name}:{self.line(location)}: " if self.name else ""

    def line(self, location: Location) -> int:
        whole = self.prefix + location
        return next((self.lines[whole[:n]] for n in range(len(whole), -1, -1) if whole[:n] in self.lines), 1)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    names = list(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {brief(close[0])}?"
    return f"Known: {', '.join(names[:30])}." if names else "There are none."


def problem_at(key: str, message: str) -> PydanticCustomError:
    """For a model validator that blames one of its keys."""
    return PydanticCustomError("problem", "{message}", {"message": printable(message), "key": printable(key)})


class Strict(BaseModel):
    """An input that refuses unknown keys, since a misspelt one would silently change the test."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True, hide_input_in_errors=True
    )
    misplaced: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = _keys_of(cls)
            for key in data:
                if key not in known:
                    mend = cls.misplaced.get(key) or did_you_mean(str(key), known)
                    raise problem_at(str(key), f"unknown key. {mend}")
        return data


@functools.cache
def _keys_of(model: type[BaseModel]) -> list[str]:
    return [info.alias or name for name, info in model.model_fields.items()]


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], data: Any, what: str, source: Source | None = None, *, echo: bool = True) -> Model:
    """`echo=False` keeps the bad values out of the message, for inputs that hold secrets."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise refusal(what, [_explain(details, echo) for details in error.errors()], source) from None


def refusal(what: str, problems: Sequence[Problem], source: Source | None = None) -> InputError:
    lines = [f"{what} is not valid:"]
    for problem in problems[:_MOST_SHOWN]:
        place = source.place(problem.location) if source else ""
        lines.append(f"  {place}{spell(problem.location) or 'the top level'}: {problem.message}")
    if len(problems) > _MOST_SHOWN:
        lines.append(f"  and {len(problems) - _MOST_SHOWN} more")
    error = UndeclaredVariable if any(problem.is_an_undeclared_variable for problem in problems) else InputError
    return error(printable("\n".join(lines)))


def spell(location: Location) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in location).removeprefix(".")


def _explain(details: ErrorDetails, echo: bool) -> Problem:
    # Union tags are written <like_this>; they are not part of the user's document.
    location = tuple(part for part in details["loc"] if not str(part).startswith("<") and part != "[key]")
    context = details.get("ctx", {})
    match details["type"]:
        case "problem":
            return Problem((*location, context["key"]), context["message"])
        case "value_error":
            return Problem(location, str(context["error"]))
        case "missing":
            return Problem(location, "is missing. Add it.")
        case "model_type" | "dict_type":
            wanted = "should be an object"
        case _:
            wanted = details["msg"].removeprefix("Input ").replace(" after validation", "")
    return Problem(location, f"{wanted}; got {brief(details['input'])}." if echo else f"{wanted}.")
