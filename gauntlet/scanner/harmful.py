"""Remembers the operations that have changed older data.

A later scan could not tell by itself: a row that was written over has a made-up name by then, and looks like its own.
"""

from pathlib import Path

from gauntlet.plan import documents
from gauntlet.plan.config import FOLDER
from gauntlet.scanner.safety import WHAT_ALLOWS_IT, Gate

HARMFUL = f"{FOLDER}/exports/harmful.txt"
_MOST_BYTES = 1_000_000


def recall(project: Path, gate: Gate) -> None:
    """Raises InputError."""
    if gate.disposable or gate.rewinds or not (project / HARMFUL).exists():
        return
    for operation in filter(None, map(str.strip, documents.read_text(project / HARMFUL, _MOST_BYTES).splitlines())):
        hint = f"{WHAT_ALLOWS_IT}, or take its line out of {HARMFUL}"
        gate.stop(operation, "it changed older data in an earlier scan", hint)


def remember(project: Path, gate: Gate) -> list[str]:
    """Gives warnings."""
    try:
        if gate.harm:
            (project / HARMFUL).parent.mkdir(parents=True, exist_ok=True)
            with (project / HARMFUL).open("a", encoding="utf-8") as file:
                file.writelines(f"{operation}\n" for operation in gate.harm)
    except OSError as error:
        return [f"{HARMFUL} cannot be written: {error.strerror}. From now on, --skip {', '.join(gate.harm)}."]
    return []
