"""What a plan must do to test a blocker, as far as the blocker's wording says."""

import re
from typing import Literal

Need = Literal["race", "two_users", "load"]

_PEOPLE = r"(user|tenant|member|customer|person|people|organi[sz]ation|team|owner|account holder)s?\b"
_SEVERAL = r"\b(\d+ (?!at once)|two|three|four|five|six|seven|eight|nine|ten|twenty|twice|both|several|many|multiple)"
_WORDINGS: dict[Need, str] = {
    # By itself, "at once" may mean without delay.
    "race": r"(?<!not )(?<!non-)(?<!without )\b(simultaneous|concurren)|\bparallel\b|\brac(e|es|ed|ing|ers?)\b"
    rf"|at the same (time|moment|instant)|\boverlapping (requests|calls|writes)|{_SEVERAL}[^,.;]{{0,60}}\bat once",
    # One user may pay into another account of their own.
    "two_users": rf"\b(other|another|different|second|two|both) {_PEOPLE}|\b(some|any)(one|body) else|\bcross-tenant"
    r"|(?<!to )(?<!from )\b(another|a different|a second) account\b|\bnon-? ?(owner|member|author)s?\b"
    r"|\bstrangers?\b(?![^,.;]*(without|with no) (credentials|a token|a login))",
    "load": r"\b(under|during|after) (a |the )?(\w+ )?(?<!page )(load|stress)\b(?! balanc)|\bsustained\b|\bp9[059]\b"
    r"|\b(heavy|steady|high|peak) (load|traffic)\b|\bload (of|test)\b|\bpercentile\b|\bthroughput\b"
    r"|\bat \d[\d,]* (\w+ (a|per) second|rps\b)",
}


def needs_in(blocker: str) -> list[Need]:
    text = " ".join(blocker.lower().split())
    return [need for need, wording in _WORDINGS.items() if re.search(wording, text)]
