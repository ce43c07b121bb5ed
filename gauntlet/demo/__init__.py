"""A small service with real bugs, and its fixed twin."""

from pathlib import Path

PLANS = Path(__file__).parent / "plans"
WEAPONS = Path(__file__).parent / "weapons"
# One plan for each blocker, as WEAPON_ID/BLOCKER_INDEX.yaml.
HOLDOUTS = Path(__file__).parent / "holdouts"
