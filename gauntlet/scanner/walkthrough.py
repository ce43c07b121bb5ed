"""A walkthrough: a sequence of requests that is known to work. Every source makes these, and nothing else."""

import bisect
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan.freshness import READS
from gauntlet.plan.selectors import MISSING, compile_selector, extracted_value
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner.pages import ListPage
from gauntlet.scanner.success import KnownAnswer
from gauntlet.trace.response import Response
from gauntlet.trace.rows import RowChange


@dataclass(frozen=True, slots=True)
class OpenValue:
    """A value that a step makes up, or that its source is unsure of. Replay chooses among its templates."""

    options: tuple[Any, ...]
    # The values of one group move on to their next option together.
    group: str
    # Whether it names something new, and so differs in each copy of the step.
    is_new: bool = False
    # The option that gives the recorded value.
    recorded: int = 0


@dataclass(eq=False)
class Step:
    """Only the explorer changes one, when it is first served: it then gets its answer and its variables."""

    operation: str
    user: str
    request: Written
    # The method that says what it does, which for a form or for GraphQL is not the one that is sent.
    method: str
    answer: KnownAnswer
    # Its place in the walkthrough. Copies come after all of those.
    number: int
    lets: Mapping[str, OpenValue] = field(default_factory=dict)
    extract: Mapping[str, str] = field(default_factory=dict)
    # Further keys of its step in a plan, and the steps that wait for the work that it starts.
    keys: Written = field(default_factory=dict)
    follow: tuple[Written, ...] = ()
    # Whether it is part of its user's sign-up or login, and whether it leaves the account unfit for other steps.
    signs_in: bool = False
    spends_its_account: bool = False
    creates: bool = False
    # Whether its path names a resource that no step made.
    names_an_older_resource: bool = False
    # The other users whom it names, and so may give rights to, where no variable shows that.
    names_users: frozenset[str] = frozenset()
    # The variables that the explorer sends although nothing but their type speaks for them.
    guesses: frozenset[str] = frozenset()
    # The value of a document's enum or boolean for whose sake it was learnt, such as `kind=trial`.
    choice: str = ""
    # The writes that must come before it, as far as they are known without an experiment.
    needs: tuple["Step", ...] = ()
    # Where the database watched the recording: the mark before it, and what it changed.
    mark: int | None = None
    rows: tuple[RowChange, ...] | None = None
    # Of a copy: the walkthrough's own step, the step whose preconditions it shares, and whether it may be refused.
    model: "Step | None" = None
    like: "Step | None" = None
    is_optional: bool = False

    def __repr__(self) -> str:
        return f"<{self.number}: {self.user}'s {self.operation}>"

    @property
    def root(self) -> "Step":
        return self.model or self

    @property
    def only_reads(self) -> bool:
        return self.method in READS

    @property
    def path(self) -> str:
        return str(self.request["path"])

    @property
    def is_graphql(self) -> bool:
        return "#" in self.operation

    @property
    def gives(self) -> tuple[str, ...]:
        return (*self.lets, *self.extract)

    def values_from(self, response: Response) -> dict[str, Any]:
        """Gives what it would extract from that answer, as far as that needs no other variable."""
        plain = {name: selector for name, selector in self.extract.items() if not names_in(selector)}
        found = {name: extracted_value(compile_selector(plain[name]).or_missing(response)) for name in plain}
        return {name: value for name, value in found.items() if value is not MISSING}


@dataclass(frozen=True, slots=True)
class Actor:
    name: str
    # The headers in their steps that carry their credentials. Cookies and configured headers are not among them.
    headers: Written = field(default_factory=dict)
    # The steps that give them a session.
    steps: tuple[Step, ...] = ()
    # Users of one role would get the same rights by signing up again. Those of one identity are the same person.
    role: Hashable = None
    identity: Hashable = None
    # From each step's number on, the cookies that they had in the recording.
    cookies: tuple[tuple[int, Mapping[str, str]], ...] = ()
    # Their credentials that go into the query.
    query: Written = field(default_factory=dict)

    def cookies_at(self, step: Step) -> Mapping[str, str]:
        index = bisect.bisect_right(self.cookies, step.number, key=lambda pair: pair[0])
        return self.cookies[index - 1][1] if index else {}


@dataclass(frozen=True, eq=False)
class Walkthrough:
    name: str
    # The explorer adds to these three as it learns.
    steps: list[Step]
    users: dict[str, Actor]
    # The variables that name no resource: credentials, versions, and tokens against forgery.
    incidental: set[str] = field(default_factory=set)
    # The variables that a step takes for an id although no name and no row says so.
    guessed: frozenset[str] = frozenset()
    # The recorded value of each variable, and of those that stand for secrets, which no plan may spell out.
    recorded: Mapping[str, Any] = field(default_factory=dict)
    secrets: dict[str, Any] = field(default_factory=dict)
    # Whether the user has written it, so that its literal values may be sent.
    has_consent: bool = False
    # Whether the explorer writes it. Its steps then never ran in this order: each works after those that it needs.
    is_explored: bool = False
    # The marks from which the state is fit to replay it: its start, and each time that its suite had seeded rows.
    seeded_at: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Scenario:
    """One race, in the state before a step."""

    shape: str
    step: Step
    # A step that stands here twice is sent twice.
    lanes: tuple[Step, ...]
    # What it does, as the start of a sentence.
    story: str
    # Steps that come before the race although no lane needs them, and steps that show its outcome.
    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()
    # Whether its window may lie where no hold reaches, so that it needs bursts with a database too.
    needs_bursts: bool = False
    # Whether it rests on the very amounts that the walkthrough had reached.
    needs_the_history: bool = False
    # If a lane reads a page of a list.
    page: ListPage | None = None

    @property
    def operations(self) -> list[str]:
        return list(dict.fromkeys(lane.operation for lane in self.lanes))
