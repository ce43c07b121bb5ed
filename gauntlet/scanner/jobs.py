"""Makes a script's plan ready to run, on the engine that knows its users.

Probes share one session for each account. Any other plan logs in by itself, on an engine that knows none of them.
"""

from dataclasses import dataclass

from gauntlet.engine.runner import Engine
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.program import Program
from gauntlet.plan.steps import Written
from gauntlet.scanner.accounts import Account, signed_in
from gauntlet.scanner.scripts import Script, Send
from gauntlet.trace.model import Exchange


@dataclass(slots=True)
class Job:
    script: Script
    engine: Engine
    program: Program
    # The accounts that it signs up, and by phase how many steps they put before the script's.
    new_accounts: list[Account]
    shifts: dict[str, int]

    def send_at(self, exchange: Exchange) -> Send | None:
        place = exchange.place
        return self.script.sends.get(place._replace(step_index=place.step_index - self.shifts.get(place.phase, 0)))


class Jobs:
    def __init__(self, engine: Engine, accounts: list[Account]) -> None:
        self._accounts, self._without_accounts = accounts, engine
        self.engine = engine.with_logins({each.user: each.steps for each in accounts}) if accounts else engine

    def of(self, script: Script, plan: Written, *, is_a_probe: bool) -> Job:
        """Raises InputError."""
        renews = script.wants_new_accounts or any(each.recipe.spends_its_account for each in script.sends.values())
        if not self._accounts or (is_a_probe and not renews):
            return Job(script, self.engine, compile_plan(plan, self.engine.config), [], {})
        whole, used = signed_in(plan, self._accounts, in_each_round=renews)
        shifts = {phase: len(whole.get(phase, ())) - len(plan.get(phase, ())) for phase in ("setup", "steps")}
        engine = self._without_accounts
        return Job(script, engine, compile_plan(whole, engine.config), [each for each in used if each.made_by], shifts)
