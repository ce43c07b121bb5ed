"""`--keep`: a numbered folder for each run, with its audit log and what its commands printed."""

import shutil
from collections.abc import Callable
from pathlib import Path

from gauntlet.chaos.check.runs import TrialSetup
from gauntlet.errors import InputError

AUDIT, OUTPUT = "audit.jsonl", "output.txt"


class Keeper:
    def __init__(self, root: Path | None) -> None:
        """The numbers go on from an earlier check's, so that nothing is overwritten."""
        self._root, self._number = root, 0
        if root:
            try:
                root.mkdir(parents=True, exist_ok=True)
                numbers = (each.name.partition("-")[0] for each in root.iterdir())
                self._number = max((int(each) for each in numbers if each.isdecimal()), default=0)
            except OSError as error:
                raise InputError(f"--keep {root} cannot be used: {error.strerror}.") from None

    def keep(self, trial: TrialSetup, source: Path, mask: Callable[[str], str] = str) -> Path | None:
        """The configs stay behind, since they hold credentials."""
        if self._root is None:
            return None
        self._number += 1
        folder = self._root / f"{self._number:02}-{trial.name}"
        try:
            folder.mkdir(mode=0o700)
            shutil.copy(source / AUDIT, folder)
            for file in source.glob("*.txt"):
                text = file.read_text(encoding="utf-8", errors="replace")
                (folder / file.name).write_text(mask(text), encoding="utf-8")
        except OSError as error:
            raise InputError(f"--keep cannot write {folder}: {error.strerror}.") from None
        return folder
