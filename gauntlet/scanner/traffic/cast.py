"""Which of the scan's users stands for each recorded person."""

from collections import defaultdict
from collections.abc import Collection

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.scanner.traffic.calls import Call
from gauntlet.scanner.traffic.gifts import is_against_forgery
from gauntlet.scanner.traffic.people import Person

_NAMES = ("alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi", "ivan", "judy")
_MOST_ROLES = 3


class Cast:
    """Given users take the place of those who were there before the recording. Those who signed up do so again."""

    def __init__(self, calls: list[Call], given: list[str], taken: Collection[str]) -> None:
        """`given` has the owner and the other user from the config or the call, if there are any."""
        done: dict[object, set[str]] = defaultdict(set)
        models: dict[object, Person] = {}
        for call in (each for each in calls if each.person):
            assert call.person
            done[call.person.role] |= set() if call.only_reads or call.is_anonymous else {call.operation}
            if not call.is_anonymous:
                models.setdefault(call.person.role, call.person)
        roles = sorted(models, key=lambda each: (not _signs_up(models[each]), -len(done[each])))[:_MOST_ROLES]
        free, spare = (each for each in _NAMES if each not in taken), list(given)
        # The recorded person whose credential or steps each further user has.
        self.models: dict[str, Person] = {}
        self._users: dict[object, str] = {}
        for role in roles:
            model = models[role]
            if given and not _signs_up(model):
                self._users[role] = spare.pop(0) if spare else given[0]
                continue
            # A stranger, and one who sells, invites or is paid, and so is no stranger.
            names = [next(free) for _ in range(3 if _signs_up(model) and not self.models else 1)]
            self.models |= dict.fromkeys(names, model)
            self._users[role] = names[0]
        own = list(self.models)
        everyone = [*given, *own] or [next(free), next(free)]
        self.owner, self.other = everyone[0], next(iter(everyone[1:]), None)
        self._helper = own[2] if len(own) > 2 and self.is_own(own[0]) else None

    def is_own(self, user: str) -> bool:
        """Whether the scan signs them up."""
        return user in self.models and _signs_up(self.models[user])

    def user_for(self, person: Person | None) -> str:
        return self._users.get(person.role, self.owner) if person else self.owner

    def senders_for(self, call: Call) -> list[str]:
        """The likeliest first. The owner tries what any given user did, so that there is a stranger to it."""
        is_a_visitors = call.person or not call.only_reads or any(is_against_forgery(each.name) for each in call.gifts)
        if call.is_anonymous and self._users and is_a_visitors:
            return [ANONYMOUS]
        recorded = self.user_for(call.person)
        return list(dict.fromkeys([recorded] if self.is_own(recorded) else [self.owner, recorded]))

    def someone_else(self, person: Person | None, than: str) -> str | None:
        candidates = (self.user_for(person), self._helper, self.other, self.owner)
        return next((each for each in candidates if each and each != than), None)


def _signs_up(person: Person) -> bool:
    return person.sign_up is not None and not person.static
