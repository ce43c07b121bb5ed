"""What the compiler learns as it walks a plan: names, places, problems and warnings."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gauntlet.plan.cel import CelExpression
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import Location, Problem, did_you_mean, spell
from gauntlet.plan.program import Place
from gauntlet.plan.templates import BUILT_IN, names_in

T = TypeVar("T")


@dataclass(slots=True)
class Review:
    declared: set[str]
    constants: dict[str, Any] = field(default_factory=dict)
    # The variables that several logins set, each with their users.
    of_several_logins: dict[str, list[str]] = field(default_factory=dict)
    # Those that some step has set so far; of them, those that come from an answer; and what each `let` read.
    assigned: set[str] = field(default_factory=set)
    extracted: set[str] = field(default_factory=set)
    sources: dict[str, set[str]] = field(default_factory=dict)
    # The variables that were read before any step set them.
    given: set[str] = field(default_factory=set)
    # Extracted inside a stress iteration: known to its assertions, and to no later step.
    of_iterations: set[str] = field(default_factory=set)
    stress_ids: set[str] = field(default_factory=set)
    # Each expression that needs a stress block's exchanges and not only their counts, with the block's index.
    read_one_by_one: list[tuple[Location, int]] = field(default_factory=list)
    interleaved: bool = False
    places: dict[str, Place] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def refuse(self, location: Location, message: str) -> None:
        self.problems.append(Problem(location, message))

    def _refuse_undeclared(self, location: Location, message: str) -> None:
        self.problems.append(Problem(location, message, is_an_undeclared_variable=True))

    def attempt(self, location: Location, compile_part: Callable[[Any], T], written: Any) -> T | None:
        try:
            return compile_part(written)
        except ValueError as error:
            self.refuse(location, str(error))
            return None

    def name_place(self, location: Location, step_id: str | None, place: Place) -> None:
        if step_id in self.places:
            self.refuse((*location, "id"), f"{brief(step_id)} is already the id of another step. Rename one.")
        elif step_id:
            self.places[step_id] = place

    def check_variables(self, location: Location, expression: CelExpression, visible: Collection[str]) -> None:
        self.given.update(set(expression.variables) - self.assigned)
        for name in expression.variables:
            if name not in visible:
                mend = self._whose(name, 'vars["{}"]') or did_you_mean(name, sorted(visible))
                self._refuse_undeclared(location, f"vars.{name} is not declared. {mend}")
        for name in dict.fromkeys(names_in(expression.text)):
            if name in visible or name in BUILT_IN:
                mend = "Set it with `let`, and read it as vars.NAME." if name in BUILT_IN else f"Write vars.{name}."
                self.refuse(location, f"{{{name}}} is not filled in within an expression. {mend}")

    def with_sources(self, names: Iterable[str]) -> set[str]:
        return {each for name in names for each in (name, *self.sources.get(name, ()))}

    def _whose(self, name: str, form: str) -> str | None:
        users = self.of_several_logins.get(name)
        return f"Several logins set it. Say whose, as in {form.format(f'{users[0]}.{name}')}." if users else None

    def check_names(self, location: Location, written: Any, visible: Collection[str]) -> None:
        for name in dict.fromkeys(names_in(written)) if written else ():
            if name not in self.assigned:
                self.given.add(name)
            if name in visible or name in BUILT_IN:
                if f"{{{{{name}}}}}" in str(written):
                    self.warnings.append(f"{spell(location)}: {{{{{name}}}}} keeps its outer braces. Write {{{name}}}.")
                continue
            mend = self._whose(name, "{{{}}}") or did_you_mean(name, [*sorted(visible), *BUILT_IN])
            self._refuse_undeclared(
                location,
                f"{{{name}}} is not declared at this point. {mend} Declare it in `vars`, `extract` it in an earlier "
                f"step (not in another lane), or write \\{{{name}}} to send it as it is.",
            )
