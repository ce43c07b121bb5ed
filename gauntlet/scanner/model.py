"""What every part of a scan knows of an operation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan.config import GIVEN
from gauntlet.plan.freshness import READS

# A variable that stands for one of the config's `scan.values` is no parameter.
PARAMETER = re.compile(rf"\{{(?!{GIVEN})([^{{}}]*)\}}")
MORE_ROOM = "users with more of their quota or credit left, or a sign-up that the scan may use"


@dataclass(frozen=True, slots=True)
class Miss:
    """Why an operation was not sent, or was not served."""

    reason: str
    # What to add to the config or to the command.
    hint: str | None = None
    # The last answer's, if anything was sent.
    status: int | None = None
    left_alone: bool = False

    @classmethod
    def leaving_alone(cls, why: str, hint: str | None = None) -> "Miss":
        return cls(why, hint, left_alone=True)


@dataclass(frozen=True, slots=True)
class Route:
    """What a document tells of one operation before anything is sent."""

    operation: str
    # The method that says what it does, which for a form or for GraphQL may not be the one that is sent.
    method: str
    # As it is sent, with a placeholder for each id.
    path: str
    summary: str = ""
    tags: tuple[str, ...] = ()
    streams: bool = False
    # Whether it promises a 201, or was seen to make something.
    promises_a_create: bool = False
    describes_its_answer: bool = False
    answers_with_nothing: bool = False
    # The names of the fields of its query and its body, and of those that it cannot do without.
    fields: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()
    # For each field whose values the document limits, those that it names. A bounded number has none.
    choices: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    # Its fields that may take the id of a resource.
    references: frozenset[str] = frozenset()
    # Whether a header may name the resource that it acts in.
    has_a_tenant: bool = False
    takes_only_numbers: bool = False

    @property
    def shape(self) -> str:
        return shape_of(self.path)

    @property
    def with_its_base(self) -> str:
        return f"{self.operation.partition(' ')[0]} {self.path}"

    @property
    def has_parameters(self) -> bool:
        return "{" in self.path


def shape_of(path: str) -> str:
    """Leaves out the names of a path's parameters, and a last slash."""
    return PARAMETER.sub("{}", path).rstrip("/")


def is_a_read(operation: str) -> bool:
    """A GraphQL query is written with QUERY, whatever it is sent with."""
    return operation.partition(" ")[0] in (*READS, "QUERY")
