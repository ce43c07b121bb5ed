"""The kinds of assertion, as they are written. Each has its check in judge/checks/.

A subclass of `Assertion` with a `kind` of its own is part of the plan language by being defined. Its docstring is
what the JSON Schema says of it.
"""

import copy
import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Protocol

from pydantic import Discriminator, Field, PlainValidator, SerializeAsAny, Tag, create_model
from pydantic.fields import FieldInfo

from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.matchers import Matcher, compile_matcher, compile_number_matcher, compile_status_matcher
from gauntlet.plan.problems import Location, Strict, did_you_mean, problem_at
from gauntlet.plan.templates import names_in

DEFAULT_KIND = "status_code"
ORDER, TABLE = "order:", "table:"
CLEAN_REFUSALS = (409, 412, 423, 429, 503)
_MATCHER = (
    "A matcher: a scalar is equality, a list is any-of, and an object combines equals, not, in, min, max, "
    'contains, matches, length and exists. A status may be a class, such as "2xx".'
)
_PATH = "For body and distinct: a selector. Without it, the whole body."


class Where(Strict):
    status: Any = Field(None, description="A matcher for the status.")
    path: str | None = Field(None, description="A selector; without `expected`, the value must exist.")
    expected: Any = Field(None, description="A matcher for the selected value.")

    @property
    def selects(self) -> bool:
        """Whether it asks about more than the status."""
        return self.path is not None or self.expected is not None

    @property
    def wanted(self) -> Any:
        return self.expected if "expected" in self.model_fields_set else {"exists": True}


Abort = Annotated[
    Annotated[int, Field(ge=100, le=999), Tag("<status>")] | Annotated[Where, Tag("<where>")],
    Discriminator(lambda value: "<where>" if isinstance(value, dict | Where) else "<status>"),
]
Expected = Annotated[Any, Field(description=_MATCHER)]
Narrowing = Annotated[Where | None, Field(description="For count and distinct: which exchanges to take.")]


class AssertionSite(Protocol):
    """One assertion's surroundings in its plan. Each `key` leads from the assertion to the part that is checked."""

    step_kinds: set[str]

    @property
    def names_a_single_exchange(self) -> bool: ...

    def refuse(self, key: Location, message: str) -> None: ...

    def subject(self, assertion: "Assertion") -> object: ...

    def matcher(self, key: Location, compile_one: Callable[[Any], Matcher], written: Any) -> None: ...

    def selector(self, key: Location, text: str | None) -> None: ...

    def where(self, where: Where | None, key: Location = ...) -> None: ...

    def expression(self, key: Location, text: str) -> None: ...


class Assertion(Strict):
    kinds: ClassVar[dict[str, type["Assertion"]]] = {}
    # The keys for which null is a value. For any other it means that the key is not given.
    takes_null: ClassVar[tuple[str, ...]] = ()
    # Whether it is about one step, which the plan must then name.
    has_subject: ClassVar[bool] = True
    # Whether it compares rounds with controls, and so holds at any offset and finds out if a round can be repeated.
    uses_controls: ClassVar[bool] = False

    name: str | None = Field(None, max_length=300, description="What it means, in a few words.")
    kind: str
    step: str | None = Field(None, description="The id of a step, a race or a lane.")
    step_index: int | None = Field(None, ge=1, description="Instead of `step`: its place in `steps`, from 1.")

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        Assertion.kinds[cls.model_fields["kind"].default] = cls

    @property
    def selector(self) -> str | None:
        """The selector of the value that it judges, if there is one."""
        return None

    @property
    def refusals(self) -> list[int | Where]:
        """The answers that it declares to be refusals."""
        return []

    def review(self, site: AssertionSite) -> None:
        """Has the site check every part that pydantic cannot, so that a bad one is refused before any request."""

    def default_name(self, steps: list[str]) -> str:
        return " ".join(filter(None, [self.kind, (self.selector or "").removeprefix("header:"), "of", *steps]))


class StatusCode(Assertion):
    """each exchange of the step has a matching status"""

    kind: Literal["status_code"] = "status_code"
    expected: Expected

    def review(self, site: AssertionSite) -> None:
        site.matcher(("expected",), compile_status_matcher, self.expected)


class Body(Assertion):
    """each has a matching value at `path`"""

    takes_null = ("expected",)

    kind: Literal["body"] = "body"
    expected: Expected
    path: str | None = Field(None, description=_PATH)

    @property
    def selector(self) -> str | None:
        return self.path

    def review(self, site: AssertionSite) -> None:
        site.matcher(("expected",), compile_matcher, self.expected)
        site.selector(("path",), self.path)


class Header(Assertion):
    """each has a matching header"""

    kind: Literal["header"] = "header"
    expected: Expected
    header: str = Field(description="For header: its name.")

    @property
    def selector(self) -> str:
        return f"header:{self.header}"

    def review(self, site: AssertionSite) -> None:
        site.matcher(("expected",), compile_matcher, self.expected)
        site.selector(("header",), self.selector)


class Count(Assertion):
    """how many fit `where`"""

    kind: Literal["count"] = "count"
    expected: Expected
    where: Narrowing = None

    def review(self, site: AssertionSite) -> None:
        site.matcher(("expected",), compile_number_matcher, self.expected)
        site.where(self.where)


class Distinct(Assertion):
    """no two share a value at `path`"""

    kind: Literal["distinct"] = "distinct"
    path: str = Field(description=_PATH)
    where: Narrowing = None

    @property
    def selector(self) -> str:
        return self.path

    def review(self, site: AssertionSite) -> None:
        if site.names_a_single_exchange:
            site.refuse(("step",), "this step has one exchange, so nothing can repeat. Name a race.")
        site.selector(("path",), self.path)
        site.where(self.where)


class Latency(Assertion):
    """that percentile, in ms, matches"""

    kind: Literal["latency"] = "latency"
    expected: Expected
    percentile: float = Field(gt=0, le=100, description="For latency: such as 95.")

    def review(self, site: AssertionSite) -> None:
        site.matcher(("expected",), compile_number_matcher, self.expected)
        if not isinstance(self.expected, dict):
            site.refuse(("expected",), "a latency is never exact. Write a bound in ms, such as {max: 200}.")


class Expression(Assertion):
    """`expr` is true"""

    has_subject = False

    kind: Literal["expression"] = "expression"
    expr: str = Field(
        max_length=4000,
        description="CEL over `steps` and `vars`. steps.ID has status, body, headers and user; "
        "for a block or a lane with copies it is a list of those.",
    )

    def review(self, site: AssertionSite) -> None:
        site.expression(("expr",), self.expr)

    def default_name(self, steps: list[str]) -> str:
        return self.expr[:300]


class Serializable(Assertion):
    """each raced round comes out as some one-at-a-time order does, by the racers' statuses and the steps after
    the race"""

    has_subject = False
    uses_controls = True

    kind: Literal["serializable"] = "serializable"
    aborts: list[Abort] | None = Field(
        None,
        description="For serializable: refusals that count as never sent, each a status or like `where`. "
        "Default: 409, 412, 423, 429, 503, and GraphQL's and JSON-RPC's errors.",
    )
    ignore: list[str] | None = Field(
        None,
        description="For serializable: dotted paths of body fields to leave out; or table:NAME or table:NAME.COLUMN.",
    )
    observe: list[str] | None = Field(
        None,
        description="For serializable: paths in the racers' own bodies to compare, where losers answer 200 too; "
        "order:STEP.PATH, for a list whose order counts; or table:NAME, for a table whose rows count.",
    )
    paged: list[str] | None = Field(
        None,
        description="For serializable: dotted paths of lists in a racing read that are counted apart from their page.",
    )
    contested: bool | None = Field(
        None,
        description="For serializable: it holds only if each one-at-a-time order refuses a racer, as a limit does.",
    )

    @property
    def refusals(self) -> list[int | Where]:
        return list(CLEAN_REFUSALS if self.aborts is None else self.aborts)

    @property
    def observed(self) -> list[str]:
        """The selectors into the racers' own bodies."""
        return [path for path in self.observe or () if not path.startswith((ORDER, TABLE))]

    @property
    def tables(self) -> list[str]:
        """The tables whose rows count, each as table:NAME."""
        return [path for path in self.observe or () if path.startswith(TABLE)]

    @property
    def ordered(self) -> list[str]:
        """The lists after the race whose order counts."""
        return [path.removeprefix(ORDER) for path in self.observe or () if path.startswith(ORDER)]

    @property
    def ignored(self) -> list[tuple[str, ...]]:
        """Each as its keys, without indexes."""
        return [
            tuple(key for key in re.findall(r"[^.\[\]$*]+", path) if not key.isdigit()) for path in self.ignore or ()
        ]

    def review(self, site: AssertionSite) -> None:
        if "race" not in site.step_kinds or site.step_kinds & {"interleave", "stress"}:
            site.refuse(("kind",), "serializable needs a `race` in `steps`, and no `interleave` or `stress`.")
        if self.step or self.step_index:
            site.subject(self)
        if not all(self.ignored):
            site.refuse(("ignore",), "each entry names a field, such as version or node.index.")
        for index, path in enumerate(self.observe or ()):
            if not path.startswith((ORDER, TABLE)):
                site.selector(("observe", index), path)
        for index, abort in enumerate(self.aborts or ()):
            if isinstance(abort, Where):
                site.where(abort, ("aborts", index))
                if names_in(abort.model_dump()) or (abort.status is None and not abort.selects):
                    site.refuse(("aborts", index), "give `status`, `path` or both, without templates.")

    def default_name(self, steps: list[str]) -> str:
        return self.kind


def any_assertion() -> Any:
    """The type of an entry in `assertions`. Its schema is one object for all kinds, which is shorter than a union."""
    fields: dict[str, FieldInfo] = {}
    for model in Assertion.kinds.values():
        fields |= {name: info for name, info in model.model_fields.items() if name not in fields}
    optional: dict[str, Any] = {name: (_nullable(info), _optional(info)) for name, info in fields.items()}
    meanings = [f"{kind}: {' '.join((model.__doc__ or '').split())}." for kind, model in Assertion.kinds.items()]
    names: Any = tuple(Assertion.kinds)
    optional["kind"] = Literal[names], Field(DEFAULT_KIND, description=" ".join(meanings))
    shown = create_model("Assertion", __base__=Strict, **optional)
    return SerializeAsAny[Annotated[Assertion, PlainValidator(_of_its_kind, json_schema_input_type=shown)]]


def _nullable(info: FieldInfo) -> Any:
    annotation: Any = info.annotation
    return annotation if annotation is Any else annotation | None


def _optional(info: FieldInfo) -> FieldInfo:
    info = copy.copy(info)
    info.default = None
    return info


def _of_its_kind(written: Any) -> Assertion:
    if not isinstance(written, dict):
        raise ValueError(f"should be an object; got {brief(written)}.")
    kind, kinds = written.get("kind", DEFAULT_KIND), Assertion.kinds
    if not isinstance(kind, str) or kind not in kinds:
        raise problem_at("kind", f"there is no kind {brief(kind)}. {did_you_mean(str(kind), kinds)}")
    model, given = kinds[kind], {}
    for key, value in written.items():
        takers = [name for name, other in kinds.items() if key in other.__pydantic_fields__]
        if value is not None or not takers or key in model.takes_null:
            given[key] = value
            if takers and kind not in takers:
                raise problem_at(key, f"kind {kind} does not take it. Remove it, or set kind to {' or '.join(takers)}.")
    # A misspelt key is reported as that, by the model, and not as the lack of the right one.
    if given.keys() <= model.model_fields.keys():
        if lacking := [name for name, info in model.model_fields.items() if info.is_required() and name not in given]:
            raise problem_at(lacking[0], f"is missing, and kind {kind} needs it.")
        if given.keys() >= {"step", "step_index"}:
            raise problem_at("step_index", "give `step` or `step_index`, not both.")
    return model.model_validate(given)
