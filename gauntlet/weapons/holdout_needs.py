"""Whether a holdout's plan plainly misses the blocker that it is meant to check."""

import re

_CONCURRENT = re.compile(r"simultaneous|concurrent|in parallel|at once|at the same time|\brac(e|es|ed|ing)\b", re.I)
_SEVERAL_USERS = re.compile(
    r"non-? ?(owner|member)|(other|another|different|second) (user|tenant|account|member|customer)|someone else", re.I
)


def misfits(blocker: str, *, concurrent: bool, users: int) -> list[str]:
    warnings = []
    if _CONCURRENT.search(blocker) and not concurrent:
        warnings.append("The blocker is about simultaneous requests, but the plan has no race. Add a `race` step.")
    if _SEVERAL_USERS.search(blocker) and users < 2:
        warnings.append("The blocker is about more than one user, but the plan has only one. Add the other user.")
    return warnings
