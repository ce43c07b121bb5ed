"""A weapon, and the part of it that the attacking side may see."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.problems import Strict

ID_PATTERN = r"^[\w.-]{1,100}$"
_OBSERVABLE = re.compile(
    r"\d|/\w|\b(GET|PUT|POST|PATCH|DELETE)\b|(?i:status|respon|return|answer|header|body|field|succe|fail|refus|reject"
    r"|accept|den(y|ie)|error|exactly|at (most|least)|once|twice|equal|same|change|contain|show|list|read|appear"
    r"|exist|balance|count|total|remain|stay|keep|surviv|cannot|never|gets?\b)"
)


def _as_sentence(value: Any) -> Any:
    """In a [flow, list], YAML reads `a: b` as a mapping."""
    if isinstance(value, dict) and len(value) == 1:
        return "".join(f"{key}: {as_text(rest)}" for key, rest in value.items())
    return value


Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Weapon(Strict):
    id: str = Field("", pattern=ID_PATTERN, description="Default: the file's name in snake_case.")
    title: Sentence = Field(max_length=200, description="The rule, in a few words. The Attacker sees it.")
    description: Sentence = Field(max_length=4000, description="What to attack, without giving the blockers away.")
    blockers: list[Annotated[Sentence, BeforeValidator(_as_sentence)]] = Field(
        min_length=1, max_length=100, repr=False, description="Observable facts that must hold. Hidden from attackers."
    )
    inspired_by: str | list[str] | None = Field(None, description="Where the idea comes from.")

    def attacker_view(self) -> dict[str, str]:
        return {"id": self.id, "title": self.title, "description": self.description}

    def warnings(self) -> list[str]:
        """For the Orchestrator alone."""
        return [
            f"Blocker {index} of {self.id} names nothing that HTTP shows. Name a status, a count or a field."
            for index, blocker in enumerate(self.blockers)
            if not _OBSERVABLE.search(blocker)
        ]
