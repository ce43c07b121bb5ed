"""Tells the gate what a recording shows of an operation."""

from gauntlet.scanner.harm import CREDENTIALS, is_undoing, spellings
from gauntlet.scanner.model import Route
from gauntlet.scanner.traffic.calls import Call
from gauntlet.scanner.traffic.cast import Cast
from gauntlet.scanner.traffic.hints import is_wording, makes
from gauntlet.scanner.traffic.passwords import is_a_password
from gauntlet.scanner.words import IDS, MAKING, is_plural, last_stem, vocabulary, words

_PERSONAL = CREDENTIALS | vocabulary("me my mine self account profile cart basket wallet preferences viewer user")
_SPENDING = vocabulary("checkout purchase topup deposit withdraw transfer redeem")


class Rules:
    def __init__(self, cast: Cast, calls: list[Call]) -> None:
        self._cast = cast
        # A site whose forms all lie under /admin/ is what was recorded to be scanned.
        writes = [each for each in calls if not each.only_reads]
        tops = {each.segments[0] if each.kind in ("form", "multipart") else "" for each in writes}
        self._site = frozenset(tops & {"admin", "administration"} if len(tops) == 1 else ())

    def is_by_an_own_account(self, call: Call) -> bool:
        return call.person is not None and self._cast.is_own(self._cast.user_for(call.person))

    def route_of(self, calls: list[Call]) -> Route:
        """Takes one operation's calls that were served, the plainest first."""
        call = calls[0]
        slots = [slot for one in calls for slot in one.slots if slot.place[0] not in ("path", "header")]
        linked = {slot.name for one in calls for slot in one.slots if slot.place in one.links}
        return Route(
            call.operation,
            call.acts_as or call.method,
            call.operation.partition(" ")[2].partition("#")[0],
            is_recorded=True,
            promises_a_create=any(map(_was_seen_to_create, calls)),
            describes_its_answer=bool(call.response.body),
            answers_with_nothing=not (call.response.body or call.gifts or call.manner == "form"),
            fields=frozenset(slot.name for slot in slots),
            required=frozenset() if call.only_reads else frozenset(slot.name for slot in call.slots),
            references=frozenset(slot.name for slot in slots if slot.name in linked),
            names_an_older_resource=bool(call.older),
            is_about_an_own_account=self._is_about_an_own_account(call),
            harmless_words=self._harmless_words(call),
        )

    def _harmless_words(self, call: Call) -> frozenset[str]:
        """The credentials of an account that the scan has signed up are its own to change."""
        is_its_own = self.is_by_an_own_account(call) or (
            call.only_reads and call.is_anonymous and self._has_own_accounts
        )
        harmless = self._site | (CREDENTIALS | {"credential"} if is_its_own else frozenset())
        if call.only_reads and call.answers_with_a_page and "<form" in call.response.text:
            harmless |= {"add", "create", "update", "delete", "remove", "confirm"}
        return harmless

    def _is_about_an_own_account(self, call: Call) -> bool:
        said, method = spellings(call.operation), call.acts_as or call.method
        is_personal = not _PERSONAL.isdisjoint(said) or (method == "POST" and not _SPENDING.isdisjoint(said))
        # One that acts on a collection, or answers with an id, may pick an older thing by itself.
        may_pick = any(map(is_plural, said)) or any(last_stem(each.name) in IDS for each in call.gifts)
        is_plain = method == "POST" and not (may_pick or is_undoing(call.operation))
        is_sweeping = method == "DELETE" and is_plural(call.last_name)
        return self.is_by_an_own_account(call) and (is_plain or is_personal or call.is_anonymous) and not is_sweeping

    def spends_its_account(self, call: Call) -> bool:
        if not self.is_by_an_own_account(call):
            return False
        is_about_credentials = not CREDENTIALS.isdisjoint(spellings(call.operation))
        changes_it = not call.links and (call.acts_as or call.method) in ("PUT", "PATCH", "DELETE")
        has_a_password = any(is_a_password(each.name) for each in call.slots)
        return call.is_anonymous or (not call.only_reads and (is_about_credentials or changes_it or has_a_password))

    @property
    def _has_own_accounts(self) -> bool:
        return any(map(self._cast.is_own, self._cast.models))


def _was_seen_to_create(call: Call) -> bool:
    """Tells whether it answered 201, or with an id that was then shown beside a text that it sent."""
    if call.response.status == 201 or any(gift.finder for gift in call.gifts):
        return True
    gives_an_id = any(last_stem(gift.name) in IDS for gift in call.gifts)
    is_echoed = any(is_wording(slot) and slot.value in call.response.text for slot in call.slots)
    return gives_an_id and looks_like_a_create(call) and (is_echoed or call.manner != "api")


def looks_like_a_create(call: Call) -> bool:
    if call.chosen or not makes(call):
        return bool(call.chosen)
    gives_an_id = any(last_stem(each.name) in IDS for each in call.gifts)
    is_said = is_plural(call.last_name) or not MAKING.isdisjoint(words(call.last_name))
    return call.method == "POST" and (call.response.status == 201 or is_said or (gives_an_id and call.manner == "form"))
