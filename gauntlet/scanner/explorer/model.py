"""What the parts of the explorer share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, Protocol

from gauntlet.scanner.explorer.pool import Pool
from gauntlet.scanner.explorer.values import FAR
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.resolver import Raw
from gauntlet.scanner.sources.openapi.routes import Routes
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step

# The part of a request, such as "query" or "body", and the names that lead to a field in it.
Place = tuple[str, ...]


class Effort(IntEnum):
    """Every operation is tried with one before any is with the next."""

    # Other values, other ids and other users.
    QUICK = 0
    # Also earlier writes.
    PATIENT = 1
    # Also the sender's own id in the place of another user's, and older resources.
    LAST = 2


class Width(Enum):
    """Says which optional fields a draft has."""

    # Names and texts, supplies, and the flags that make a resource usable.
    PLAIN = "plain"
    BARE = "bare"
    FULL = "full"


@dataclass(frozen=True, slots=True)
class Choice:
    """A value for a field, or a template of one."""

    value: Any
    names_users: frozenset[str] = frozenset()
    # Whether nothing but its type speaks for it.
    is_a_guess: bool = False


@dataclass(frozen=True, slots=True)
class Address:
    """A template for each parameter of a path."""

    values: tuple[str, ...] = ()
    names_users: frozenset[str] = frozenset()
    # Whether it may name a resource that the scan has not made.
    may_be_older: bool = False


@dataclass(frozen=True, slots=True)
class RequestDraft:
    operation: Operation
    user: str
    address: Address = field(default_factory=Address)
    # The writes that are sent first although it names none of their values.
    before: tuple[Step, ...] = ()
    signs_in: bool = False
    width: Width = Width.PLAIN
    era: int = FAR
    branch: int = 0
    # Whether a number that may be an id is first given a value that is nobody's.
    numbers_are_ids: bool = True
    # What refusals have taught: the fields to send or not, and the keywords that their schemas lack.
    wanted: Mapping[Place, bool] = field(default_factory=dict)
    rules: Mapping[Place, Raw] = field(default_factory=dict)
    # The fields that are taken to name a resource, each with the refusal that suggested so.
    pointing: Mapping[Place, str] = field(default_factory=dict)
    # For each field, the number of its choice, and the fields whose choice must stay.
    picks: Mapping[Place, int] = field(default_factory=dict)
    fixed: frozenset[Place] = frozenset()


@dataclass(slots=True)
class DraftField:
    schema: Schema
    is_required: bool
    is_a_reference: bool
    is_sent: bool = False
    # The number of its choices. An object and a given value have none.
    choices: int = 0
    # Whether its value has been served under that name in another request.
    is_proven: bool = False
    # Whether it names a kind of which the scan has none.
    is_made_up: bool = False


@dataclass(slots=True)
class Sketch:
    """A draft with its values filled in."""

    draft: RequestDraft
    # By its part, each field's value.
    parts: dict[str, Any] = field(default_factory=dict)
    fields: dict[Place, DraftField] = field(default_factory=dict)
    used: list[Choice] = field(default_factory=list)


class Learner(Protocol):
    """What the parts may ask of the explorer. All its work raises Stop."""

    track: Track
    routes: Routes
    pool: Pool
    effort: Effort
    # Each operation's steps, the plainest first.
    learnt: dict[Operation, list[Step]]

    @property
    def owner(self) -> str: ...

    async def learn(self, operation: Operation) -> list[Step]:
        """Gives its steps, and first tries it if it has not been tried with this effort."""

    async def work(self, draft: RequestDraft) -> Step | None:
        """Gives a step that is served, and adds nothing to the walkthrough."""

    async def other_than(self, user: str) -> str | None:
        """Gives a second user with the same role."""
