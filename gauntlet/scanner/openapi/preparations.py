"""A write that was refused may need another write first, or another user."""

from gauntlet.scanner.model import Miss
from gauntlet.scanner.openapi.attempts import FINAL, Attempts
from gauntlet.scanner.openapi.lab import Lab
from gauntlet.scanner.openapi.recipes import Recipe, closure
from gauntlet.scanner.openapi.routes import shared_start
from gauntlet.scanner.words import AMOUNTS, stems

_MOST_NEIGHBOURS, _MOST_WITH_THE_OTHER, _MOST_PAYMENTS, _MOST_CONTENTS = 4, 2, 2, 30


class Preparations:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._tried: set[tuple[Attempts, tuple[Recipe, ...], str]] = set()
        self._helpful: set[Recipe] = set()

    async def find(self, attempts: Attempts, miss: Miss, writes: list[Recipe]) -> Recipe | None:
        """Raises Stop."""
        lab, draft = self._lab, attempts.best
        if draft is None or miss.status in FINAL:
            return None
        request = await draft.build()
        refused = draft.recipe(attempts.name, lab.owner, request, ())

        async def after(preparations: list[Recipe], user: str = lab.owner) -> Recipe | None:
            if (key := (attempts, tuple(preparations), user)) in self._tried:
                return None
            self._tried.add(key)
            found = await attempts.once(draft, request, user, preparations)
            return found if isinstance(found, Recipe) else None

        ours = set(closure(refused.needs))
        others = [each for each in writes if each not in ours and each.method in ("POST", "PUT")]
        neighbours = [[each] for each in self._neighbours(refused, others)]
        tries = [(each, lab.owner) for each in (*neighbours, *([each] for each in _payments(others)))]
        if lab.other and refused.things:
            tries += [(each, lab.other) for each in ([], *neighbours[:_MOST_WITH_THE_OTHER])]
        for preparations, user in tries:
            if found := await after(preparations, user):
                return found
        # A thing may have to hold something. It is filled with all that it can hold, and then with half of that.
        contents = [each for each in others if each.creates and each.parents and ours.issuperset(each.needs)]
        contents = [each for each in contents if not each.follow][:_MOST_CONTENTS]
        best = await after(contents) if contents else None
        while best and len(contents) > 1:
            half = len(contents) // 2
            if not (fewer := await after(contents[:half]) or await after(contents[half:])):
                break
            best, contents = fewer, list(fewer.preparations)
        self._helpful.update(contents if best else ())
        return best

    def _neighbours(self, refused: Recipe, others: list[Recipe]) -> list[Recipe]:
        """Writes on the same things, or that put a thing into the user's own state, as into a cart."""
        path = refused.operation.partition(" ")[2]

        def distance(other: Recipe) -> tuple[bool, int, int, bool, int]:
            theirs = other.operation.partition(" ")[2]
            start, words = shared_start(path.split("/"), theirs.split("/")), set(stems(path)) & set(stems(theirs))
            return other not in self._helpful, -start, -len(words), other.method != "POST", -len(closure([other]))

        near = set(refused.things[-2:])
        possible = (each for each in others if not near.isdisjoint(each.things) or (each.things and not each.parents))
        return sorted(possible, key=distance)[:_MOST_NEIGHBOURS]


def _payments(writes: list[Recipe]) -> list[Recipe]:
    """Those that may give the user credit."""
    plain = (each for each in writes if not each.needs and not each.read and isinstance(each.request.get("body"), dict))
    found = [each for each in plain if any(not AMOUNTS.isdisjoint(stems(name)) for name in each.request["body"])]
    return found[:_MOST_PAYMENTS]
