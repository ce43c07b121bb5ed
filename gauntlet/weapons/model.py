"""A weapon, and the part of it that the attacking side may see."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, StringConstraints, Tag

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.problems import Strict
from gauntlet.weapons.needs import Need, needs_in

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


class StatedBlocker(Strict):
    text: Sentence = Field(description="The blocker.")
    needs: Annotated[list[Need], BeforeValidator(lambda value: value if isinstance(value, list) else [value])] = Field(
        description="What a holdout must have to count. It replaces what the wording suggests."
    )


def _form_of(blocker: Any) -> str:
    is_stated = isinstance(blocker, StatedBlocker) or (isinstance(blocker, dict) and len(blocker) > 1)
    return "<stated>" if is_stated else "<sentence>"


Blocker = Annotated[
    Annotated[Sentence, BeforeValidator(_as_sentence), Tag("<sentence>")] | Annotated[StatedBlocker, Tag("<stated>")],
    Discriminator(_form_of),
]


class _Described(Strict):
    id: str = Field("", pattern=ID_PATTERN, description="Default: the file's name in snake_case.")
    title: Sentence = Field(max_length=200, description="The rule, in a few words. The Attacker sees it.")
    description: Sentence = Field(max_length=4000, description="What to attack, without giving the blockers away.")
    inspired_by: str | list[str] | None = Field(None, description="Where the idea comes from.")


class WrittenWeapon(_Described):
    blockers: list[Blocker] = Field(
        min_length=1, max_length=100, repr=False, description="Observable facts that must hold. Hidden from attackers."
    )

    def weapon(self) -> "Weapon":
        return Weapon(
            **self.model_dump(exclude={"blockers"}, exclude_unset=True),
            blockers=[each if isinstance(each, str) else each.text for each in self.blockers],
            stated_needs=[None if isinstance(each, str) else each.needs for each in self.blockers],
        )


class Weapon(_Described):
    """A run stores it by field name. A field that is added needs a default."""

    blockers: list[str] = Field(repr=False)
    stated_needs: list[list[Need] | None] = Field([], repr=False)

    def needs(self, index: int) -> list[Need]:
        stated = self.stated_needs[index] if self.stated_needs else None
        return needs_in(self.blockers[index]) if stated is None else stated

    def whole_view(self) -> dict[str, Any]:
        needs = [self.needs(index) for index in range(len(self.blockers))]
        return self.model_dump(exclude={"stated_needs"}) | ({"needs": needs} if any(needs) else {})

    def attacker_view(self) -> dict[str, str]:
        return {"id": self.id, "title": self.title, "description": self.description}

    def warnings(self) -> list[str]:
        """For the Orchestrator alone."""
        return [
            f"Blocker {index} of {self.id} names nothing that HTTP shows. Name a status, a count or a field."
            for index, blocker in enumerate(self.blockers)
            if not _OBSERVABLE.search(blocker)
        ]
