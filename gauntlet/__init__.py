"""Gauntlet puts your own HTTP service under pressure. These names are its whole Python API."""

import importlib
from typing import TYPE_CHECKING, Any

from gauntlet.errors import DatabaseError, GauntletError, InputError, StoreError

if TYPE_CHECKING:
    from gauntlet.api import execute_plan, execute_plans, scan
    from gauntlet.engine.result import Result
    from gauntlet.scanner.result import ScanResult

__all__ = [
    "DatabaseError",
    "GauntletError",
    "InputError",
    "Result",
    "ScanResult",
    "StoreError",
    "execute_plan",
    "execute_plans",
    "scan",
]


def __getattr__(name: str) -> Any:
    # Lazy, so that a command pays only for what it uses.
    if name in __all__:
        return getattr(importlib.import_module("gauntlet.api"), name)
    raise AttributeError(f"module 'gauntlet' has no attribute {name!r}")
