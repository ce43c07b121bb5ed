"""What each kind of state does when requests come one at a time. States are immutable values."""

from datetime import date, timedelta

_PAGE_SIZE = 5


class Kind:
    def __init__(self, example):
        self.example = example

    def allows(self, state, argument):
        return True

    def change_from_stale(self, state, stale, argument):
        """The write of a racer that read `stale`, and did not notice that the state has moved on."""
        repeats_the_effect = self.example.scarce and self.example.anomaly == "wrong_state"
        return self.change(state if repeats_the_effect else stale, argument)

    def receipt(self, state):
        """What a writer is told of the state that it left."""
        return {}

    def rows(self, state):
        return ()


class Number(Kind):
    def initial(self, last):
        if self.example.state == "counter":
            return self.example.dice("start").choice((0, 0, 3, 41))
        return 100 if self.example.scarce else 5000

    def argument(self, lane):
        if self.example.state == "counter":
            return lane + 1
        return (-60, -70, -80)[lane] if self.example.scarce else (-10, 25, -40)[lane]

    def allows(self, state, argument):
        return state + argument >= 0

    def change(self, state, argument):
        return state + argument

    def torn(self, state):
        return state + 17

    def receipt(self, state):
        return self.show(state)

    def show(self, state):
        match self.example.looks_like:
            case "epoch":
                return {"value": started_at(self.example) + 60 * state}
            case "decimal":
                return {"value": f"{state * 1.25:.2f}"}
            case "date":
                day = date(1970, 1, 1) + timedelta(days=started_at(self.example) // 86_400 + state)
                return {"value": f"{day}T00:00:00Z" if self.example.seed % 2 else str(day)}
        return {"value": state}


class Token(Kind):
    """The state is how often it was paid out."""

    def initial(self, last):
        return 0

    def argument(self, lane):
        return "redeem"

    def allows(self, state, argument):
        return state == 0

    def change(self, state, argument):
        return state + 1

    def torn(self, state):
        return -1

    def show(self, state):
        return {"used": state != 0, "value": 50 * state}


class Rows(Kind):
    """An ordered list."""

    def initial(self, last):
        return tuple(f"old-{letter}" for letter in "abcdefgh"[: self.example.dice("start").choice((0, 1, 2, 8))])

    def argument(self, lane):
        own = "{$copy}" if self.example.copies else "xyz"[lane]
        is_marked = self.example.freshness == "shared" or self.example.seed % 2
        return f"item-{own}" + ("-{$unique}" if is_marked else "")

    def change(self, state, argument):
        return (*state, argument)

    def torn(self, state):
        return (*state, "half-written")

    def rows(self, state):
        return state

    def show(self, state):
        rows = self.rows(state)
        if not self.example.paged:
            return {"rows": rows}
        older = len(rows) - _PAGE_SIZE
        return {"rows": rows[::-1][:_PAGE_SIZE], "size": len(rows), "more": f"/?before={older}" if older > 0 else None}


class Members(Rows):
    def change(self, state, argument):
        return tuple(sorted({*state, argument}))


class Names(Rows):
    def argument(self, lane):
        return "name-{$unique}"

    def allows(self, state, argument):
        return argument not in state


class Sequence(Rows):
    """The state is the next number, and those that were handed out."""

    @property
    def numbers_go_on(self):
        return self.example.freshness == "shared" or self.example.dice("start").random() < 0.6

    def initial(self, last):
        return last[0] if last and self.numbers_go_on else self.example.dice("first").choice((1, 1001)), ()

    def argument(self, lane):
        return "issue"

    def change(self, state, argument):
        return self.change_from_stale(state, state, argument)

    def change_from_stale(self, state, stale, argument):
        return max(state[0], stale[0] + 1), (*state[1], stale[0])

    def torn(self, state):
        return state[0], (*state[1], None)

    def receipt(self, state):
        return {"label": self.rows(state)[-1]}

    def rows(self, state):
        as_text = self.example.looks_like == "text"
        return tuple(f"INV-{number:05}" if as_text and number else number for number in state[1])


def kind_of(example):
    kinds = {"token": Token, "list": Rows, "set": Members, "names": Names, "sequence": Sequence}
    return kinds.get(example.state, Number)(example)


def started_at(example):
    """In seconds since the epoch."""
    return 1_790_000_000 + example.dice("calendar").randrange(10_000_000)
