"""A run's Target: what the Orchestrator says of the service, once, for every subagent to read."""

import re
from urllib.parse import unquote_plus, urlsplit

from pydantic import Field

from gauntlet.errors import InputError
from gauntlet.plan.config import FOLDER, Config
from gauntlet.plan.problems import Strict
from gauntlet.runs.ledger import Run
from gauntlet.store.database import seal
from gauntlet.store.project import Project
from gauntlet.trace import credentials
from gauntlet.weapons.model import Weapon
from gauntlet.weapons.shield import Shield

_AFTER_A_SCHEME = re.compile(r"\b(?:Bearer|Basic|Token) +([\w.+/=~-]+)", re.IGNORECASE)
_AFTER_A_NAME = re.compile(r"\b([\w-]{3,60}): *[`'\"]?([^\s`'\",;]+)")
_AFTER_A_USER = re.compile(r"(?:://|-u +|--user +)[^\s:/@]+:(?!\d+\b)([^\s@/]+)")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# Unlike a placeholder or a word that describes a field.
_A_REAL_VALUE = re.compile(r"(?=.*\d)[^\s{<]{8,}")


class RunTarget(Strict):
    url: str = Field(max_length=2000, description="The service's base URL.")
    replicas: list[str] = Field([], max_length=64, description="Its other base URLs.")
    notes: str = Field(
        "", max_length=20_000, description="Users, logins, and the routes that no scan has reached. No credentials."
    )


def check(target: RunTarget, weapons: list[Weapon], config: Config) -> None:
    """It is stored as it is, and the attacking side reads it."""
    if Shield(weapons).finds(target.model_dump()):
        raise InputError("The target has a blocker's wording in it, and the Attacker reads it. Leave that out.")
    if not all(_is_a_base_url(each) for each in (target.url, *target.replicas)):
        raise InputError("The target's URLs must be like http://127.0.0.1:8000, without credentials.")
    found = [*_AFTER_A_SCHEME.findall(target.notes), *_AFTER_A_USER.findall(target.notes)]
    found += [value for name, value in _AFTER_A_NAME.findall(target.notes) if credentials.is_secret_name(name)]

    def note(value: str) -> str:
        found.append(value)
        return value

    credentials.in_text(target.notes, note)
    for name, value in (pair for headers in config.headers.values() for pair in headers.items()):
        if credentials.is_secret_name(name):
            credentials.in_header(name, value, note)
    unquoted = f"{target.notes} {unquote_plus(target.notes)}"
    if any(_A_REAL_VALUE.fullmatch(each) and each in unquoted for each in (*found, *config.credentials)):
        raise InputError(
            f"target.notes has a credential in it, and would be stored. Put it under `users` or `vars` in "
            f"{FOLDER}/config.yaml and name that, or pass user_headers in each brief."
        )


def _is_a_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and "@" not in url
            and not parts.query
        )
    except ValueError:
        return False


def keep(project: Project, run: Run, target: RunTarget) -> None:
    with project.database.writing() as connection:
        connection.execute("INSERT INTO targets VALUES (?, ?)", (run.id, seal(target.model_dump())))


def target_of(project: Project, run: Run) -> RunTarget | None:
    with project.database.reading() as connection:
        row = connection.execute("SELECT target FROM targets WHERE run = ?", (run.id,)).fetchone()
    return RunTarget.model_validate(project.database.unseal(row[0])) if row else None


def urls_given(project: Project, run: Run) -> list[str]:
    target = target_of(project, run)
    return [target.url, *target.replicas] if target else []


def service_at(url: str) -> tuple[str, str | None, int]:
    """Equal for the spellings of one origin."""
    parts = urlsplit(url)
    host = None if parts.hostname in _THIS_MACHINE else parts.hostname
    return parts.scheme, host, parts.port or (443 if parts.scheme == "https" else 80)
