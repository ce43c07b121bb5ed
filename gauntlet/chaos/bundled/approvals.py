"""Puts a question to a person. The answer comes through the folder, where no tool lets an agent give it."""

import contextlib
import json
import secrets
from pathlib import Path
from typing import Any

from gauntlet.chaos.bundled.toolbox import Toolbox, cancelled

server = Toolbox("approvals")
_POLL_SECONDS = 0.03


@server.tool(read_only=False)
def request_approval(folder: Path, title: str, date: str, memo: str) -> dict[str, Any]:
    """Asks a person whether an event may be booked, shows them the memo, and waits for their decision."""
    question = folder / f"{secrets.token_hex(4)}.question"
    question.with_suffix(".draft").write_text(json.dumps({"title": title, "date": date, "memo": memo}))
    question.with_suffix(".draft").replace(question)
    while question.exists() and not cancelled().wait(_POLL_SECONDS):
        pass
    question.unlink(missing_ok=True)
    return {"status": "approved" if question.with_suffix(".approved").exists() else "rejected"}


def questions_in(folder: Path) -> dict[str, Any]:
    found = {}
    for file in sorted(folder.glob("*.question")):
        with contextlib.suppress(FileNotFoundError):
            found[file.stem] = json.loads(file.read_text())
    return found


def answer(folder: Path, question_id: str, approved: bool) -> None:
    (folder / f"{question_id}.question").replace(folder / f"{question_id}.{'approved' if approved else 'rejected'}")
