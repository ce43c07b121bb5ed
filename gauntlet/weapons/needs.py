"""What a plan must do to test a blocker, as far as the blocker's wording says."""

import re
from typing import Literal

Need = Literal["race", "two_users", "load"]

_PEOPLE = r"(user|tenant|member|customer|person|people|organi[sz]ation|team|owner|account holder)s?\b"
_SEVERAL = r"\b(\d+ (?!at once)|two|three|four|five|six|seven|eight|nine|ten|twenty|twice|both|several|many|multiple)"
_WORDINGS: dict[Need, list[str]] = {
    "race": [
        r"(?<!not )(?<!non-)(?<!without )\b(simultaneous|concurren)(?!t (sessions|devices|streams|seats))",
        r"\bparallel\b|\brac(e|es|ed|ing|ers?)\b|\bcontention\b|\bdouble[- ](click|tap)|\bin a burst\b|\bburst of\b",
        r"at the same (time|moment|instant)(?! as an? (existing|earlier|other))",
        r"\b(sent|fired|made|issued|submitted|arriv\w+) together\b|\bin flight\b",
        r"\boverlapping (\w+ )?(requests|calls|writes|edits|updates)",
        # By itself, "at once" may mean without delay.
        rf"{_SEVERAL}[^,.;]{{0,60}}\bat once(?! (in|with|through) (one|a single|the bulk))",
    ],
    "two_users": [
        rf"\b(other|another|different|second|two|both) {_PEOPLE}(?!-agent)|\b(some|any|every)(one|body) (else|but)\b",
        r"\bcross-tenant|\bnon-? ?(owner|member|author)s?\b|\banother's\b|\bwho does not own\b",
        r"\bonly (the|its) (owner|author|creator)\b(?!'s)",
        r"\b(user|tenant) a\b.*\b(user|tenant) b\b|\b(user|tenant) b\b.*\b(user|tenant) a\b",
        r"\balice\b.*\bbob\b|\bbob\b.*\balice\b",
        # One user may pay into another account of their own.
        r"(?<!to )(?<!from )\b(another|a different|a second) account\b",
        r"(?<!unauthenticated )(?<!anonymous )\bstrangers?\b(?![^,.;]*(without|with no) (credentials|a token|a login))",
    ],
    "load": [
        r"\b(under|during|after) (a |the )?(\w+ )?(?<!page )(load|stress)\b(?![ -]balanc)|\bsustained\b|\bp9[059]\b",
        r"\b(heavy|steady|high|peak) (load|traffic)\b|\bload (of|test)\b|\bpercentile\b|\bthroughput\b",
        r"\bat \d[\d,]* ?(\w+ (a|per) second|[rq]ps\b|\w+/s(ec)?\b)",
    ],
}


def needs_in(blocker: str) -> list[Need]:
    text = " ".join(blocker.lower().replace("\u2019", "'").split())
    return [need for need, wordings in _WORDINGS.items() if re.search("|".join(wordings), text)]
