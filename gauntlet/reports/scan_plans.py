"""The one text of a scan's plan, in its file and wherever else it is shown."""

import zlib
from pathlib import PurePath

from gauntlet.scanner.result import ScanFinding, ScanPlan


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
