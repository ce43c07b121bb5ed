"""Before the first write: is the service where the document says, and does it take the credentials?"""

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.errors import InputError
from gauntlet.plan.config import FOLDER
from gauntlet.scanner.openapi.bench import Bench
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.openapi.scripts import Script, Send
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.words import stems, vocabulary
from gauntlet.trace.model import Exchange

_MOST_READS, _SECONDS = 8, 5
_USUAL_BASES = ("", "/api", "/api/v1", "/v1")
_PERSONAL = vocabulary("me my user whoami account profile")


class Preflight:
    """Each check raises InputError, and Stop."""

    def __init__(self, routes: Routes, gate: Gate, bench: Bench, owner: str) -> None:
        self._routes, self._bench, self._owner = routes, bench, owner
        plain = (each for each in routes.operations if each.only_reads and not routes.slots[each])
        reads = [each for each in plain if not gate.refusal(each.name)]
        reads = [each for each in reads if not any(one.required and one.place == "query" for one in each.parameters)]
        reads.sort(key=lambda each: (_PERSONAL.isdisjoint(stems(each.path)), each.path.count("/")))
        self._reads = reads[:_MOST_READS]

    async def find_the_base(self) -> str | None:
        """A document of a mounted application often leaves out where it is mounted. Gives a warning if so."""
        if not self._reads or any(map(_is_there, await self._answers(self._owner))):
            return None
        declared = self._reads[0].base
        for base in (each for each in _USUAL_BASES if each != declared):
            if any(map(_is_there, await self._answers(self._owner, base))):
                for each in self._routes.operations:
                    each.base = base
                return f"The document's paths were found under {base or '/'}, and not under {declared or '/'}."
        return None

    async def check_credentials(self, user: str) -> None:
        """A read that is refused may need more rights, so one that only this user gets is proof enough."""
        bench, answers = self._bench, await self._answers(user)
        anybodys = await self._answers(ANONYMOUS)
        for ours, theirs in zip(answers, anybodys, strict=True):
            if _is_there(ours) and ours.result.startswith("2") and theirs.result in ("302", "303", "401", "403"):
                return
        refused = next((each for each in answers if each.result == "401"), None)
        if refused and bench.engine.headers.get(user) is not None:
            raise InputError(refusal(user, f"{refused.method} {refused.path} got {bench.quoted(refused)}", True))

    async def _answers(self, user: str, base: str | None = None) -> list[Exchange]:
        found = []
        for read in self._reads:
            send = (script := Script()).add(Send(self._recipe(read, user, read.base if base is None else base)))
            outcome = await self._bench.probe(script)
            if send not in outcome.exchanges:
                raise InputError(f"Nothing could be sent as {user}: {self._bench.redacted(outcome.halt or '')}")
            found.append(outcome.exchanges[send])
        if found and all(each.ending == "connection_refused" for each in found):
            raise InputError(f"{self._bench.engine.target.origin} does not answer. Start it, or mend --url.")
        return found

    def _recipe(self, read: Operation, user: str, base: str) -> Recipe:
        request = {"method": "GET", "path": base + self._routes.paths[read], "timeout_s": _SECONDS}
        return Recipe(read.name, "first", user, request)


def refusal(user: str, evidence: str, has_credentials: bool) -> str:
    where = f"with -H, or under `users` or `logins` in {FOLDER}/config.yaml"
    if has_credentials:
        return f"The service refuses the credentials of {user}: {evidence}. Give good ones {where}."
    return f"The service wants credentials, and {user} has none: {evidence}. Give them {where}."


def _is_there(exchange: Exchange) -> bool:
    """A web application answers every unknown path with its page."""
    response = exchange.response
    if response is None or response.status in (404, 405):
        return False
    return response.status >= 300 or not any("html" in each for each in response.header_values("content-type"))
