"""A small service with real bugs, and its fixed twin."""

from pathlib import Path

PLANS = Path(__file__).parent / "plans"
