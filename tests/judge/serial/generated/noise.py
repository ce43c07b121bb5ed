"""The parts of an answer that say nothing about the raced state."""

import asyncio
from collections import Counter, defaultdict
from datetime import UTC, datetime

from tests.judge.serial.generated.states import started_at

_CLOCKS = ("text_clock", "seconds_clock", "millis_clock", "float_clock")
_RECENT_ROWS = 4


class Noise:
    def __init__(self, example):
        self._example, self._dice = example, example.dice("noise")
        style = example.dice("noise style")
        self._started_at = started_at(example)
        self._refresh_s = style.choice((0.3, 0.7, 2))
        self._row_clock = style.choice(_CLOCKS)
        self._has_serial_row_ids = style.random() < 0.5
        self._timespec = style.choice(("seconds", "milliseconds", "microseconds"))
        self._totals = Counter(opened_total=style.choice((0, 250)), serial_id=style.choice((0, 7000)))
        self._recent = []
        self._stamps = defaultdict(dict)
        self._was_contended = False
        # While set, whatever drifts with time shows its first value.
        self.is_frozen = False

    def note_opening(self, key):
        self._totals["opened_total"] += 1
        self._stamps.pop(key, None)
        self._recent.append({"key": key, "serial_id": self._totals["opened_total"]})

    def note_write(self, key, rows):
        self._totals["writes_total"] += 1
        self.stamps(key, rows)

    def note_contention(self):
        self._was_contended = True

    def token(self):
        return f"{self._dice.getrandbits(64):016x}"

    def stamps(self, key, rows):
        """Each row's own fields, which are fixed when it is written."""
        known, seen, stamps = self._stamps[key], Counter(), []
        for row in rows:
            seen[row] += 1
            if (row, seen[row]) not in known:
                self._totals["row_id"] += 1
                row_id = self._totals["row_id"] if self._has_serial_row_ids else self.token()
                known[row, seen[row]] = self._chosen(row_id=row_id, row_clock=self._clock(self._row_clock))
            stamps.append(known[row, seen[row]])
        return stamps

    def on_any_answer(self):
        self._totals["serial_id"] += self._dice.randint(1, 3)
        clocks = {name: self._clock(name) for name in _CLOCKS if name in self._example.noises}
        return clocks | self._chosen(random_id=self.token(), serial_id=self._totals["serial_id"])

    def on_a_read(self):
        self._totals["views_total"] += 1
        # A read is slow beside another, and after a collision, when it finds the cache cold.
        is_slow, self._was_contended = self._was_contended or self._dice.random() < 0.05, False
        return self.on_any_answer() | self._chosen(
            took=self._dice.randint(2, 40) if is_slow else 1,
            cached_total=900 + 3 * int(self._elapsed() / self._refresh_s),
            opened_total=self._totals["opened_total"],
            writes_total=self._totals["writes_total"],
            views_total=self._totals["views_total"],
            recent_list=self._recent[-_RECENT_ROWS:] if self._example.seed % 3 else list(self._recent),
        )

    def _chosen(self, **values):
        return {role: value for role, value in values.items() if role in self._example.noises}

    def _elapsed(self):
        return 0 if self.is_frozen else asyncio.get_running_loop().time()

    def _clock(self, style):
        now = self._started_at + self._elapsed()
        if style == "text_clock":
            return datetime.fromtimestamp(now, UTC).isoformat(timespec=self._timespec)
        return {"seconds_clock": int(now), "millis_clock": int(now * 1000), "float_clock": round(now, 6)}[style]
