"""What a scan is asked to do, and how far it has got."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

DEFAULT_BUDGET, DEFAULT_MIN_COVERAGE = 300.0, 80.0
FailOn = Literal["high", "medium"]


@dataclass(frozen=True, slots=True)
class ScanRequest:
    """It is not checked yet."""

    # The first, and its replicas. A recheck may have none, and then takes the earlier scan's.
    urls: Sequence[str]
    # A file, or a path or URL on the service. None tries the usual paths.
    openapi: str | None = None
    # Recordings, and which of their origins is the service.
    har: Sequence[str] = ()
    har_origin: str | None = None
    # Plans without a race, and the user's own tests with {url} for the service's address.
    examples: Sequence[str] = ()
    command: Sequence[str] = ()
    # Further examples, each a plan itself or the id of an execution, and whether to keep those in the project.
    plans: Sequence[dict[str, Any] | str] = ()
    keep_plans: bool = False
    # The id of a scan whose findings are run again, in the place of all else.
    recheck: str | None = None
    fail_on: FailOn = "medium"
    # The URL of the service's database, which is then rewound. The config's is used without it.
    database: str | None = None
    owner: str | None = None
    other: str | None = None
    owner_headers: Mapping[str, str] = field(default_factory=dict)
    user_headers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    budget: float = DEFAULT_BUDGET
    # The percentage of the allowed writes that `held` needs.
    min_coverage: float = DEFAULT_MIN_COVERAGE
    # The user's word that nothing in the service matters.
    disposable: bool = False
    dry_run: bool = False
    # The folder for the findings' plans.
    out: Path | None = None
    # Consent to write to a host that is not loopback.
    yes: bool = False
    # Otherwise a file is taken from the project folder, and must lie inside it.
    local: bool = True


@dataclass(slots=True)
class ScanProgress:
    """Read by whoever shows progress, at their own pace."""

    # Seconds of the budget.
    done: float = 0
    total: float = 0
    # Such as "Racing: 12 of 80, findings: 2".
    doing: str = "Reading"
