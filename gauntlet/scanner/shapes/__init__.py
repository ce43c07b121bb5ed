"""The shapes of races. Each proposes scenarios for one site, and sends what it must to see that they can run."""

from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from gauntlet.scanner.shapes import (
    duplicate,
    last_place,
    mirror,
    pair,
    refused,
    ruled_out,
    torn_read,
    two_fields,
    two_things,
    two_users,
)
from gauntlet.scanner.site import Site
from gauntlet.scanner.walkthrough import Scenario


class Shape(NamedTuple):
    name: str
    propose: Callable[[Site], AsyncGenerator[Scenario, None]]
    # Shapes with a lower number are tried first, on every write.
    turn: float
    # Whether it can show another bug in an operation that is known to be broken, or one that a fix may leave.
    finds_more: bool = False


RULED_OUT = Shape("ruled out", ruled_out.propose, 0.3, finds_more=True)
SHAPES = (
    Shape("duplicate", duplicate.propose, 0),
    Shape("refused", refused.propose, 0),
    RULED_OUT,
    Shape("two fields", two_fields.propose, 0.5, finds_more=True),
    Shape("last place", last_place.propose, 1),
    Shape("mirror", mirror.propose, 1, finds_more=True),
    Shape("two users", two_users.propose, 1.2, finds_more=True),
    Shape("later duplicate", duplicate.after_itself, 1.3),
    Shape("fresh duplicate", duplicate.with_fresh_names, 1.4),
    Shape("other ids", duplicate.with_other_resources, 1.5),
    Shape("one name", two_things.with_one_name, 1.5),
    Shape("pair", pair.propose, 2, finds_more=True),
    Shape("two things", two_things.propose, 2.5),
    Shape("torn read", torn_read.propose, 3, finds_more=True),
)
