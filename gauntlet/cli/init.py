"""`gauntlet init`."""

import contextlib
from pathlib import Path

from gauntlet.cli import output
from gauntlet.errors import InputError
from gauntlet.plan.config import FOLDER
from gauntlet.reports.terminal import safe
from gauntlet.store.project import Project
from gauntlet.weapons.loader import BUILTIN, CATALOGUE, DEFAULT_PATH

STARTERS = ["lost_update", "limit_overrun", "duplicate_create", "object_ownership"]
_CONFIG = """\
# Gauntlet sends only to loopback. Name any other host here, and only one that you own.
allow_hosts: []

# Headers for each user. ${NAME} is read from the environment, and kept out of traces.
users:
  # alice: {Authorization: "Bearer ${ALICE_TOKEN}"}

# Constants for plans: this one would be {alice_password}.
vars:
  # alice_password: ${ALICE_PASSWORD}

# Values that `gauntlet scan` cannot guess: by a field's name, or by an operation and then the name.
scan:
  # values: {currency: EUR, POST /orders: {country: DE}}
"""


def init_project(weapon_ids: list[str] | None, everything: bool, only_list: bool) -> None:
    project, console = Project(), output.console()
    catalogue = project.weapons(BUILTIN)
    if only_list:
        for weapon in catalogue.weapons.values():
            console.print(safe(f"{weapon.id:<28}{weapon.title}"))
        return
    folder = project.root / FOLDER
    config = next((path for path in folder.glob("*") if path.stem.lower() == "config"), folder / "config.yaml")
    files = {config: _CONFIG.encode()}
    present = project.weapons().weapons if (project.root / DEFAULT_PATH).exists() else {}
    for weapon in catalogue.choose(None if everything else weapon_ids or STARTERS):
        if weapon.id in present:
            console.print(safe(f"kept   the weapon {weapon.id}"))
        else:
            files[project.root / DEFAULT_PATH / f"{weapon.id}.yaml"] = (CATALOGUE / f"{weapon.id}.yaml").read_bytes()
    for path, content in files.items():
        console.print(safe(f"{'wrote' if _create(path, content) else 'kept '}  {path.relative_to(project.root)}"))
    console.print("Edit the weapons to fit your service. `gauntlet init --list` shows the catalogue.")


def _create(path: Path, content: bytes) -> bool:
    if path.exists():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        if not isinstance(error, FileExistsError):
            with contextlib.suppress(OSError):
                path.unlink()  # or the next init would keep the half-written file
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    return True
