"""The shape of a plan. The descriptions are the schema that models read."""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from gauntlet.plan.assertions import Assertion, Where, any_assertion
from gauntlet.plan.fields import TOKEN, HeaderName, HeaderValue, StepId, Text, UserName, VariableName
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import Strict, problem_at

_BODY_KINDS = ("body", "form", "text", "multipart", "base64", "file")
_BASE64 = "Bytes, in base64."
_FILE = "A file in the project, whose bytes are sent. Not through MCP: use base64."
_STEP_ID = "A name by which assertions refer to this step."
_LONGEST_PAUSE_MS = 86_400_000
_MOST_REPEATS = 1_000_000_000

Key = TypeVar("Key", bound=str)
Values = Annotated[
    Annotated[Text, Tag("<one>")] | Annotated[list[Text], Tag("<many>")],
    Discriminator(lambda value: "<many>" if isinstance(value, list) else "<one>"),
]
Milliseconds = Annotated[float, Field(ge=0, le=_LONGEST_PAUSE_MS)]


class FilePart(Strict):
    content: Text | None = Field(None, description="The part's content, as text.")
    base64: str | None = Field(None, description=_BASE64)
    file: str | None = Field(None, description=_FILE)
    filename: str | None = Field(None, description="Makes the part a file upload.")
    content_type: HeaderValue | None = Field(None, description="The part's media type.")

    @model_validator(mode="after")
    def _one_content(self) -> Self:
        if sum(each is not None for each in (self.content, self.base64, self.file)) != 1:
            raise problem_at("content", "give exactly one of `content`, `base64` and `file`.")
        return self


Part = Annotated[
    Annotated[Text, Tag("<text>")] | Annotated[FilePart, Tag("<file>")],
    Discriminator(lambda value: "<file>" if isinstance(value, dict | FilePart) else "<text>"),
]


class Request(Strict):
    misplaced: ClassVar[Mapping[str, str]] = {
        "url": "Use `path`; the base URL is given apart from the plan.",
        "json": "Use `body`.",
        "data": "Use `body` for JSON, `form` for a form or `text`.",
        "params": "Use `query`.",
    } | dict.fromkeys(
        ("user", "id", "extract", "require", "copies", "until", "when"), "It belongs beside `request`, not in it."
    )

    method: str = Field(description="Any HTTP method.")
    path: str = Field(description="Starts with /. Sent as written, after the base URL's own path.")
    query: dict[str, Values] = Field(default_factory=dict, description="Query parameters; a list repeats the name.")
    headers: dict[HeaderName, HeaderValue | None] = Field(
        default_factory=dict, description="Override the user's; null removes one."
    )
    body: Any = Field(None, description="A JSON body. A request has one kind of body at most.")
    form: dict[str, Values] | None = Field(None, description="A URL-encoded form.")
    text: str | None = Field(None, description="A body sent as it is; text/plain unless a header says otherwise.")
    multipart: dict[str, Part] | None = Field(None, description="Form fields and files.")
    base64: str | None = Field(None, description=_BASE64)
    file: str | None = Field(None, description=_FILE)
    timeout_s: float = Field(10, gt=0, le=86_400, description="How long to wait for the whole response.")
    read_for_ms: Milliseconds | None = Field(
        None, description="Read a stream this long, and judge what came. Events become a list of {event, data, id}."
    )
    hang_up_ms: Milliseconds | None = Field(
        None, description="Close the connection this long after sending. The round goes on."
    )
    follow_redirects: bool = Field(False, description="Follow redirects, within the same origin only.")

    @field_validator("method")
    @classmethod
    def _method_is_a_token(cls, method: str) -> str:
        if not TOKEN.fullmatch(method) or method.upper() == "CONNECT":
            raise ValueError(f"{brief(method)} cannot be sent. Use a method such as GET or POST, on its own.")
        return method.upper()

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        given = [kind for kind in _BODY_KINDS if getattr(self, kind) is not None]
        if len(given) > 1:
            raise problem_at(given[1], f"a request has one body, and this has {' and '.join(given)}. Keep one.")
        return self

    @property
    def body_kind(self) -> str | None:
        given = next((kind for kind in _BODY_KINDS if getattr(self, kind) is not None), None)
        sends_null = "body" in self.model_fields_set and self.method in ("POST", "PUT", "PATCH")
        return given or ("body" if sends_null else None)


class Until(Where):
    timeout_s: float = Field(10, gt=0, le=86_400, description="Past this, the round is inconclusive.")
    every_ms: Milliseconds = Field(50, description="The pause between attempts.")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.status is None and not self.selects:
            raise problem_at("status", "say what to wait for: a `status`, or a `path` with `expected`.")
        return self


class LetStep(Strict):
    misplaced: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("user", "request", "when"), "`let` is a step of its own. Put this in the next step."
    )

    id: StepId | None = Field(None, description="A label.")
    let: dict[VariableName, Any] = Field(
        min_length=1,
        description="Sets variables in order, each to a template or to {expr: CEL over vars}, "
        "with hmac_sha256(key, text), sha256(text), base64(text) and now().",
    )


class IncludeStep(Strict):
    include: str = Field(description="A file in the project, whose steps stand here. Not through MCP.")


class RequestStep(Strict):
    misplaced: ClassVar[Mapping[str, str]] = {
        "copies": "Only a lane has copies. Write {race: [{user, request, copies}]}.",
        "expect": "Use `require` for a precondition, or the plan's `assertions`.",
        "assertions": "Assertions stand at the top of the plan, and name their step.",
    } | dict.fromkeys(
        ("method", "path", "body", "headers", "query", "form", "read_for_ms", "hang_up_ms"),
        "It belongs inside `request`.",
    )

    id: StepId | None = Field(None, description=_STEP_ID)
    user: UserName = Field(description="Who sends it. Each has their own session. u{$copy} is one for each copy.")
    request: Request = Field(description="What to send. {name} templates work in every part but the method.")
    extract: dict[VariableName, str] = Field(
        default_factory=dict,
        description="Variable to selector: a.b.0, $.jsonpath, header:Name, cookie:name, regex:RE or a.b | regex:RE.",
    )
    when: Text | None = Field(None, description="CEL. The step is skipped unless it is true, as in has(vars.job).")
    until: Until | None = Field(None, description="Repeats the request until its answer fits.")
    require: Any = Field(None, description="A status matcher. If it is unmet, the round is inconclusive.")
    session_headers: dict[HeaderName, HeaderValue] = Field(
        default_factory=dict,
        description='Headers for this user from now on, such as {"Authorization": "Bearer {token}"}.',
    )


class LaneStep(RequestStep):
    barrier: bool = Field(False, description="The barrier holds this step of the lane. Default: the first.")


class _LaneOptions(Strict):
    copies: int | None = Field(
        None, ge=1, le=_MOST_REPEATS, description="Run the lane this many times; {$copy} tells them apart."
    )
    delay_ms: Milliseconds = Field(0, description="Start this long after the release.")
    stranger: bool = Field(False, description="The race can hold if this lane is always denied access.")


class RequestLane(_LaneOptions, LaneStep):
    misplaced: ClassVar[Mapping[str, str]] = {
        **RequestStep.misplaced,
        **dict.fromkeys(("let", "include"), "It is a step, and not a lane. Write {steps: [...]}."),
    }


def _keys(value: Any) -> Container[str]:
    """Of what is written, or of its model. hasattr is slow on a model that lacks the key."""
    return value if isinstance(value, dict) else getattr(value, "__dict__", ())


def _first_of(keys: tuple[Key, ...], step: Any) -> Key | Literal["request"]:
    return next(filter(_keys(step).__contains__, keys), "request")


def _one_of(*keys: str) -> Discriminator:
    """A step is known by the key that holds its work."""
    return Discriminator(lambda step: f"<{_first_of(keys, step)}>")


_Let = Annotated[LetStep, Tag("<let>")]
_Include = Annotated[IncludeStep, Tag("<include>")]
LanePart = Annotated[Annotated[LaneStep, Tag("<request>")] | _Let | _Include, _one_of("let", "include")]


class StepsLane(_LaneOptions):
    id: StepId | None = Field(None, description=_STEP_ID)
    steps: list[LanePart] = Field(min_length=1, description="Steps that run in order within the lane.")


Lane = Annotated[
    Annotated[RequestLane, Tag("<request>")] | Annotated[StepsLane, Tag("<steps>")],
    _one_of("steps"),
]


def parts_of(lane: Lane) -> Sequence[LanePart]:
    return lane.steps if isinstance(lane, StepsLane) else [lane]


_Offsets = Annotated[list[Milliseconds], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
Stagger = Annotated[
    Annotated[_Offsets, Tag("<offsets>")] | Annotated[Literal["auto"], Tag("<auto>")],
    Discriminator(lambda value: "<auto>" if isinstance(value, str) and value[:1].isalpha() else "<offsets>"),
]


class RaceStep(Strict):
    id: StepId | None = Field(None, description=_STEP_ID)
    race: list[Lane] = Field(min_length=1, description="Lanes that start together, released by a barrier.")
    sync: Literal["auto", "last_byte", "single_packet", "none"] = Field(
        "auto", description="auto is last_byte, in turn with single_packet (HTTP/2) where TLS offers that."
    )
    stagger_ms: Stagger = Field(
        default_factory=list,
        description="Round r takes the next offset, and lane i starts i offsets late. "
        "auto starts the lanes apart in a quarter of the rounds.",
    )


class InterleaveStep(Strict):
    id: StepId | None = Field(None, description=_STEP_ID)
    interleave: list[Lane] = Field(
        min_length=1, description="Lanes that take turns, one request at a time. Each round is another order."
    )
    max_orders: int = Field(200, ge=1, le=10_000, description="Past this many orders, a fixed sample is run.")


class WaitStep(Strict):
    id: StepId | None = Field(None, description=_STEP_ID)
    wait_ms: Milliseconds = Field(description="A pause, for services that settle later.")


PlainStep = Annotated[
    Annotated[RequestStep, Tag("<request>")] | Annotated[WaitStep, Tag("<wait_ms>")] | _Let | _Include,
    _one_of("wait_ms", "let", "include"),
]


class Stress(Strict):
    steps: list[PlainStep] = Field(
        min_length=1, description="One iteration. What it extracts is its own, and its {$unique} is new."
    )
    workers: int | None = Field(None, ge=1, description="Iterations at once. Default: 10, or 100 with `rate`.")
    iterations: int | None = Field(None, ge=1, le=_MOST_REPEATS, description="In all. Give this or duration_s.")
    duration_s: float | None = Field(None, gt=0, le=86_400, description="Start iterations for this long.")
    rate: float | None = Field(
        None,
        ge=0.001,
        le=1e7,
        description="Iterations started a second, however slow the answers. Latency counts from then.",
    )
    processes: int | None = Field(None, ge=1, le=64, description="Spread the workers over this many cores.")

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        if (self.iterations is None) == (self.duration_s is None):
            raise problem_at("iterations", "give exactly one of `iterations` and `duration_s`.")
        return self


class StressStep(Strict):
    misplaced: ClassVar[Mapping[str, str]] = dict.fromkeys(Stress.model_fields, "It belongs inside `stress`.")

    id: StepId | None = Field(None, description=_STEP_ID)
    stress: Stress = Field(description="Sustained load. Every response is judged; only a sample is kept.")


StepKind = Literal["race", "interleave", "stress", "wait_ms", "let", "include", "request"]
_STEP_KINDS: tuple[StepKind, ...] = get_args(StepKind)


def step_kind(step: Any) -> StepKind:
    return _first_of(_STEP_KINDS, step)


Step = Annotated[
    Annotated[RequestStep, Tag("<request>")]
    | Annotated[RaceStep, Tag("<race>")]
    | Annotated[InterleaveStep, Tag("<interleave>")]
    | Annotated[StressStep, Tag("<stress>")]
    | Annotated[WaitStep, Tag("<wait_ms>")]
    | _Let
    | _Include,
    _one_of(*_STEP_KINDS),
]


if TYPE_CHECKING:
    AnyAssertion = Assertion
else:
    AnyAssertion = any_assertion()


class Plan(Strict):
    """Built-in templates: {$unique} (new each round, shared by its lanes), {$round_uuid} (likewise), {$uuid}
    (new at each use), {$round}, {$copy}, {$iteration}, {$user}, {$origin}.
    Write \\{name} to send the braces themselves."""

    name: str = Field(min_length=1, max_length=200, description="A short name for the plan.")
    category: str | None = Field(None, max_length=200, description="A label, such as race or ownership.")
    goal: str | None = Field(None, max_length=2000, description="What the plan tries to show, in a sentence.")
    weapon_id: str | None = Field(None, max_length=200, description="The weapon that it serves.")
    mutant_of: str | None = Field(None, max_length=200, description="Set by mutate_plans; leave it as it is.")
    vars: dict[VariableName, Any] = Field(default_factory=dict, description="Constants for templates.")
    for_each: dict[VariableName, Annotated[list[Any], Field(min_length=1)]] = Field(
        default_factory=dict, description="For execute_plans: one plan for each combination of these constants."
    )
    rounds: int | None = Field(
        None,
        ge=1,
        le=_MOST_REPEATS,
        description="How often `steps` run. Default: 20 for a race that starts fresh each round, else 1.",
    )
    setup: list[Step] = Field(default_factory=list, description="Steps that run once, such as logging in.")
    steps: list[Step] = Field(min_length=1, description="Steps that run once a round.")
    cleanup: list[Step] = Field(
        default_factory=list, description="Steps that run after every round, and are never judged."
    )
    assertions: list[AnyAssertion] = Field(
        default_factory=list, description="What must hold. With none, the plan is inconclusive."
    )

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)
