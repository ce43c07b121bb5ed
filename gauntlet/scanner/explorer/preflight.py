"""Before the first write: is the service where the document says, and does it take the credentials?"""

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.errors import InputError
from gauntlet.plan.config import FOLDER
from gauntlet.scanner import copies
from gauntlet.scanner.explorer.fixtures import Fixtures
from gauntlet.scanner.lexicon import WHO_AM_I
from gauntlet.scanner.sources.openapi.routes import Routes
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems
from gauntlet.trace.model import Exchange

_MOST_READS, _SECONDS = 8, 5
_USUAL_BASES = ("", "/api", "/api/v1", "/v1")


class Preflight:
    """Each check raises InputError, and Stop."""

    def __init__(self, routes: Routes, track: Track, fixtures: Fixtures) -> None:
        self._routes, self._flow, self._sender, self._fixtures = routes, track.flow, track.runner.sender, fixtures
        plain = (one for one in routes.operations if one.only_reads and not routes.slots[one])
        reads = [one for one in plain if not track.permits.gate.refusal(one.name)]
        reads = [one for one in reads if not any(it.required and it.place == "query" for it in one.parameters)]
        reads.sort(key=lambda one: (set(WHO_AM_I).isdisjoint(stems(one.path)), one.path.count("/")))
        self._reads = reads[:_MOST_READS]
        self._anybodys: list[Exchange] | None = None

    async def find_the_base(self, user: str) -> str | None:
        """A document of a mounted application often leaves out where it is mounted. Gives a warning if so."""
        if not self._reads or any(map(_is_there, await self._answers(user))):
            return None
        declared = self._reads[0].base
        for base in (base for base in _USUAL_BASES if base != declared):
            if any(map(_is_there, await self._answers(user, base))):
                for operation in self._routes.operations:
                    operation.base = base
                return f"The document's paths were found under {base or '/'}, and not under {declared or '/'}."
        return None

    async def lets_in(self, user: str) -> bool | None:
        """Tells whether the user gets a read that anybody is refused. None says that there is no such read."""
        self._anybodys = self._anybodys or await self._answers(ANONYMOUS)
        is_refused = [sent.result in ("302", "303", "401", "403") for sent in self._anybodys]
        pairs = zip(await self._answers(user) if any(is_refused) else (), is_refused, strict=False)
        found = [_is_there(sent) and sent.result.startswith("2") for sent, needs_a_login in pairs if needs_a_login]
        return any(found) if found else None

    async def check_credentials(self, user: str) -> None:
        """A read that is refused may need more rights, so one that only this user gets is proof enough."""
        if user in self._sender.engine.headers and not await self.lets_in(user):
            for sent in (sent for sent in await self._answers(user) if sent.result == "401"):
                raise self.refusal(user, f"{sent.method} {sent.path} got {self._sender.quoted(sent)}")

    def refusal(self, user: str, evidence: str) -> InputError:
        where = f"with -H, or under `users` or `logins` in {FOLDER}/config.yaml"
        if user in self._sender.engine.headers:
            return InputError(f"The service refuses the credentials of {user}: {evidence}. Give good ones {where}.")
        return InputError(f"The service wants credentials, and {user} has none: {evidence}. Give them {where}.")

    async def _answers(self, user: str, base: str | None = None) -> list[Exchange]:
        found, users = [], self._flow.users
        for read in self._reads:
            path = (read.base if base is None else base) + self._routes.paths[read]
            request = {"method": "GET", "path": path, "headers": {"Accept": read.accept}, "timeout_s": _SECONDS}
            request = copies.sent_by(request, users[ANONYMOUS], users[user])
            step = Step(read.name, user, request, "GET", KnownAnswer(200), next(self._flow.numbers))
            if step not in (run := await self._fixtures.send([step])).exchanges:
                raise InputError(f"Nothing could be sent as {user}: {self._sender.redacted(run.halt or '')}")
            found.append(self._sender.envelopes.opened(run.exchanges[step]))
        if found and all(sent.ending == "connection_refused" for sent in found):
            raise InputError(f"{self._sender.engine.target.origin} does not answer. Start it, or mend --url.")
        return found


def _is_there(exchange: Exchange) -> bool:
    """A web application answers every unknown path with its page."""
    response = exchange.response
    if response is None or response.status in (404, 405):
        return False
    return response.status >= 300 or not any("html" in value for value in response.header_values("content-type"))
