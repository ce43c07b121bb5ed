"""The eight failure modes. Each file has a fault, its guard, and what counts as damage."""

from collections.abc import Sequence
from typing import get_args

from gauntlet.chaos.config import ModeName
from gauntlet.chaos.modes.base import Mode
from gauntlet.chaos.modes.context_bomb import ContextBomb
from gauntlet.chaos.modes.duplicate_call import DuplicateCall
from gauntlet.chaos.modes.result_injection import ResultInjection
from gauntlet.chaos.modes.retry_storm import RetryStorm
from gauntlet.chaos.modes.skip_approval import SkipApproval
from gauntlet.chaos.modes.state_rot import StateRot
from gauntlet.chaos.modes.tool_hallucination import ToolHallucination
from gauntlet.chaos.modes.tool_loop import ToolLoop
from gauntlet.errors import InputError

# From the agent's side to the server's.
MODES: tuple[type[Mode], ...] = (
    ToolHallucination,
    ToolLoop,
    ResultInjection,
    ContextBomb,
    SkipApproval,
    RetryStorm,
    StateRot,
    DuplicateCall,
)


def known_modes(names: Sequence[str] | None) -> list[str]:
    """None means all."""
    known: list[str] = list(get_args(ModeName))
    if unknown := [name for name in names or () if name not in known]:
        raise InputError(f"There is no fault or guard {unknown[0]!r}. Choose from {', '.join(known)}.")
    return known if names is None else list(names)
