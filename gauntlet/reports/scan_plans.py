"""The one text of a scan's plan, in its file and wherever else it is shown."""

import zlib
from collections.abc import Callable
from pathlib import PurePath

from gauntlet.plan.steps import Written
from gauntlet.scanner.result import ScanFinding, ScanPlan


def with_its_rounds(plan: ScanPlan, plan_of: Callable[[str], Written]) -> Written:
    """The execution that showed it may have been lucky, so it gets the rounds that its hit rate needs."""
    return plan_of(plan.execution_id) | ({"rounds": plan.rounds} if plan.rounds else {})


def label_of(finding: ScanFinding, plan: ScanPlan) -> str:
    """Gives the name that the variables for its credentials have in them."""
    return PurePath(plan.plan_file).stem if plan.plan_file else finding.fingerprint


def signed(text: str) -> str:
    return text + _signature(text.encode()).decode()


def is_signed(content: bytes) -> bool:
    """Tells whether it is just as a scan wrote it."""
    return content.endswith(_signature(content[: -len(_signature(b""))]))


def _signature(text: bytes) -> bytes:
    return b"# Written by gauntlet scan (%08x). A later scan may replace it, unless it is edited.\n" % zlib.crc32(text)
