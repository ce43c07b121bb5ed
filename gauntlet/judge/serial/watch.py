"""Decides, while a raced round is still open, whether its last reads are sent again."""

from dataclasses import dataclass

from gauntlet.judge.serial.runs import RoundReading
from gauntlet.judge.serial.standard import Standard
from gauntlet.plan.patterns import Undecidable
from gauntlet.trace.model import Round


@dataclass(frozen=True)
class Watch:
    """Asks for another look while a round's state may be what keeps it from meeting the standard."""

    standard: Standard | None

    def __call__(self, record: Round, previous: Round | None) -> bool:
        if self.standard is None:
            return True
        setting = self.standard.reader.setting
        run = RoundReading(setting, record, 1, RoundReading(setting, previous) if previous else None)
        if run.is_put_off(len(run.looks) - 1):
            return True
        try:
            comparison = self.standard.compare(run)
        except Undecidable:
            return False
        if comparison.matches:
            return False
        return comparison.uncontrolled is not None or bool(comparison.gaps[0].state)
