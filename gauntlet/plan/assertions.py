"""The shape of an assertion."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gauntlet.plan.problems import Strict, problem_at

Kind = Literal["status_code", "body", "header", "count", "distinct", "latency", "expression", "serializable"]

_STEP = ("step", "step_index")
# For each kind: the fields that it needs, and those that it may have.
_FIELDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "status_code": (("expected",), _STEP),
    "body": (("expected",), (*_STEP, "path")),
    "header": (("header", "expected"), _STEP),
    "count": (("expected",), (*_STEP, "where")),
    "distinct": (("path",), (*_STEP, "where")),
    "latency": (("percentile", "expected"), _STEP),
    "expression": (("expr",), _STEP),
    "serializable": ((), (*_STEP, "aborts", "ignore", "observe")),
}
_MATCHER = (
    "A matcher: a scalar is equality, a list is any-of, and an object combines equals, not, in, min, max, "
    'contains, matches, length and exists. A status may be a class, such as "2xx".'
)


class Where(Strict):
    status: Any = Field(None, description="A matcher for the status.")
    path: str | None = Field(None, description="A selector; without `expected`, the value must exist.")
    expected: Any = Field(None, description="A matcher for the selected value.")


class Assertion(Strict):
    name: str | None = Field(None, max_length=300, description="What it means, in a few words.")
    kind: Kind = Field(
        "status_code",
        description="status_code, body and header must hold for each exchange of the step. count: how many fit "
        "`where`. distinct: no two share the value at `path`. latency: that percentile, in ms, "
        "matches. expression: `expr` is true. serializable: each raced "
        "round comes out as some one-at-a-time order does, by the racers' statuses and the steps after the race.",
    )
    step: str | None = Field(None, description="The id of a step, a race or a lane.")
    step_index: int | None = Field(None, ge=1, description="Instead of `step`: its place in `steps`, from 1.")
    expected: Any = Field(None, description=_MATCHER)
    path: str | None = Field(None, description="For body and distinct: a selector. Without it, the whole body.")
    header: str | None = Field(None, description="For header: its name.")
    where: Where | None = Field(None, description="For count and distinct: which exchanges to take.")
    percentile: float | None = Field(None, gt=0, le=100, description="For latency: such as 95.")
    expr: str | None = Field(
        None,
        max_length=4000,
        description="CEL over `steps` and `vars`. steps.ID has status, body, headers and user; "
        "for a block or a lane with copies it is a list of those.",
    )
    aborts: list[Annotated[int, Field(ge=100, le=999)]] | None = Field(
        None, description="For serializable: refusals that count as never sent. Default: 409, 412, 423, 429, 503."
    )
    ignore: list[str] | None = Field(None, description="For serializable: dotted paths of body fields to leave out.")
    observe: list[str] | None = Field(
        None, description="For serializable: paths in the racers' own bodies to compare, where losers answer 200 too."
    )

    @model_validator(mode="after")
    def _fields_fit_the_kind(self) -> Self:
        needed, optional = _FIELDS[self.kind]
        given = {name for name in self.model_fields_set if getattr(self, name) is not None} - {"name", "kind"}
        if stray := sorted(given - {*needed, *optional}):
            kinds = " or ".join(kind for kind, fields in _FIELDS.items() if stray[0] in fields[0] + fields[1])
            raise problem_at(stray[0], f"kind {self.kind} does not take it. Remove it, or set kind to {kinds}.")
        # Null is a value that a body can hold, so there it is a matcher.
        present = given | (self.model_fields_set & {"expected"} if self.kind == "body" else set())
        if lacking := [name for name in needed if name not in present]:
            raise problem_at(lacking[0], f"is missing, and kind {self.kind} needs it.")
        if given.issuperset(_STEP):
            raise problem_at("step_index", "give `step` or `step_index`, not both.")
        return self
