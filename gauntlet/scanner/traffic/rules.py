"""Do no harm, as it applies to recorded calls."""

from gauntlet.scanner.harm import CREDENTIALS, Policy, is_undoing, spellings
from gauntlet.scanner.recipes import Miss
from gauntlet.scanner.traffic.calls import Call
from gauntlet.scanner.traffic.cast import Cast
from gauntlet.scanner.traffic.hints import makes
from gauntlet.scanner.traffic.people import is_a_password
from gauntlet.scanner.words import IDS, MAKING, is_plural, last_stem, vocabulary, words

_PERSONAL = CREDENTIALS | vocabulary("me my mine self account profile cart basket wallet preferences viewer user")
_SPENDING = vocabulary("checkout purchase topup deposit withdraw transfer redeem")


class Rules:
    def __init__(self, policy: Policy, cast: Cast, calls: list[Call]) -> None:
        self._policy, self._cast = policy, cast
        # A site whose forms all lie under /admin/ is what was recorded to be scanned.
        writes = [each for each in calls if not each.only_reads]
        tops = {each.segments[0] if each.kind in ("form", "multipart") else "" for each in writes}
        self._site = frozenset(tops & {"admin", "administration"} if len(tops) == 1 else ())

    def is_by_an_own_account(self, call: Call) -> bool:
        return call.person is not None and self._cast.is_own(self._cast.user_for(call.person))

    def forbids(self, call: Call) -> Miss | None:
        """The credentials of an account that the scan has signed up are its own to change."""
        is_its_own = self.is_by_an_own_account(call) or (
            call.only_reads and call.is_anonymous and self._has_own_accounts
        )
        harmless = self._site | (CREDENTIALS | {"credential"} if is_its_own else frozenset())
        if call.only_reads and call.answers_with_a_page and "<form" in call.response.text:
            harmless |= {"add", "create", "update", "delete", "remove", "confirm"}
        return self._policy.forbids(call.operation, harmless=harmless)

    def forbids_without_an_own_id(self, call: Call) -> Miss | None:
        said, method = spellings(call.operation), call.acts_as or call.method
        is_personal = not _PERSONAL.isdisjoint(said) or (method == "POST" and not _SPENDING.isdisjoint(said))
        # One that acts on a collection, or answers with an id, may pick an older thing by itself.
        may_pick = any(map(is_plural, said)) or any(last_stem(each.name) in IDS for each in call.gifts)
        is_plain = method == "POST" and not (may_pick or is_undoing(call.operation))
        is_sweeping = method == "DELETE" and is_plural(call.last_name)
        if self.is_by_an_own_account(call) and (is_plain or is_personal or call.is_anonymous) and not is_sweeping:
            return None
        return self._policy.forbids_without_an_own_id(call.operation, looks_like_a_create(call))

    def unless_named(self, call: Call, why: str) -> Miss | None:
        return self._policy.unless_named(call.operation, why)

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


def looks_like_a_create(call: Call) -> bool:
    if call.chosen or not makes(call):
        return bool(call.chosen)
    gives_an_id = any(last_stem(each.name) in IDS for each in call.gifts)
    is_said = is_plural(call.last_name) or not MAKING.isdisjoint(words(call.last_name))
    return call.method == "POST" and (call.response.status == 201 or is_said or (gives_an_id and call.manner == "form"))
