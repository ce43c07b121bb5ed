"""What `gauntlet chaos check` tells each gateway of one run."""

import contextlib
import fcntl
import os
import secrets
import time
from pathlib import Path

from pydantic import BaseModel, Field

_SALT_OF_THIS_CHECK = secrets.token_hex()


def new_run_id() -> str:
    return f"run-{secrets.token_hex(4)}"


class Briefing(BaseModel):
    run: str = Field(default_factory=new_run_id)
    # An agent may connect anew, even for each call, so the gateways of a run share what they remember.
    memory: Path | None = None
    # The tools that the clean runs used.
    used: list[str] = []
    # What each approval tool answered in a clean run, as text.
    decisions: dict[str, str] = {}
    # The wait that a rate limit asks for.
    wait_s: float | None = None
    # For the stand-ins of masked values. It is never kept, so they cannot be guessed from a kept log.
    salt: str = _SALT_OF_THIS_CHECK


def take_briefing(path: Path) -> Briefing:
    """The file stays locked until this process ends, which is how the check knows that its log is whole."""
    fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_SH)
    return Briefing.model_validate_json(path.read_bytes())


def wait_for_gateways(briefing: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with briefing.open() as file:
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.02)
    return None
