"""Finds what a plan's `use` names: a step of a kept walkthrough, or a recipe of a stored scan."""

import re
from pathlib import Path
from typing import Any

from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.plan.config import WALKTHROUGHS, Config
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.loading import Loader
from gauntlet.plan.problems import did_you_mean
from gauntlet.plan.recipes import Recipe
from gauntlet.store.database import StoreFile
from gauntlet.store.scans import Scans

Row = dict[str, Any]


def kept_walkthroughs(root: Path) -> list[Path]:
    return sorted(path for path in (root / WALKTHROUGHS).glob("*") if path.suffix.lower() in documents.SUFFIXES)


def name_of(row: Row) -> str:
    """Gives the name by which a plan uses a scan's recipe."""
    return str(row.get("use") or row["operation"])


class ProjectCookbook:
    def __init__(self, root: Path, database: StoreFile, config: Config, within: tuple[Path, ...] = ()) -> None:
        """`within` are the walkthroughs that are being read, and that so cannot be used."""
        self._root, self._database, self._config, self._within = root, database, config, within

    def __call__(self, names: list[str]) -> dict[str, Recipe]:
        found: dict[str, Recipe] = {}
        kept = kept_walkthroughs(self._root)
        for path in kept:
            found |= self._of_a_walkthrough(path) if any(_is_in(name, path) for name in names) else {}
        if not (others := [name for name in names if name not in found]):
            return found
        scans = Scans(self._database).oldest_first() if self._database.path.exists() else []
        known = dict.fromkeys([*found, *(path.stem for path in kept)])
        # The recipes of one scan fit each other, so all come from the latest that has them all.
        for rows in (scan["handout"]["recipes"] for scan in reversed(scans) if "handout" in scan):
            recipes = _of_a_scan(rows)
            if all(_shape(name) in recipes for name in others):
                return found | {name: recipes[_shape(name)] for name in others}
            known |= dict.fromkeys(map(name_of, rows))
        if (unknown := next((name for name in others if _shape(name) not in map(_shape, known)), None)) is None:
            raise InputError(f"No one scan has all of {', '.join(map(brief, others))}. Scan again without `only`.")
        mend = did_you_mean(unknown, known) if known else "Scan first, or write the steps out."
        raise InputError(f"`use` names {brief(unknown)}, which no scan and no file in {WALKTHROUGHS}/ has. {mend}")

    def _of_a_walkthrough(self, path: Path) -> dict[str, Recipe]:
        if path in self._within:
            raise InputError(f"{path.name} uses itself, which makes a cycle. Write the steps out.")
        inner = ProjectCookbook(self._root, self._database, self._config, (*self._within, path))
        plan = Loader(self._config, self._root, cookbook=inner).from_paths([path])[0][0].written
        found, recipes, waiting = dict[str, Recipe](), list[Recipe](), list[Row]()
        for step in (*plan.get("setup", ()), *plan["steps"]):
            if "request" in step:
                recipes.append(recipe := Recipe([*waiting, step], list(recipes), plan.get("vars", {})))
                found |= {path.stem: recipe} | ({f"{path.stem}.{step['id']}": recipe} if "id" in step else {})
                waiting = []
            else:
                (recipes[-1].steps if recipes and "let" not in step else waiting).append(step)
        return found


def _is_in(name: str, path: Path) -> bool:
    return path.stem in (name, name.rpartition(".")[0])


def _of_a_scan(rows: list[Row]) -> dict[str, Recipe]:
    by_name: dict[str, Recipe] = {}
    found: dict[str, Recipe] = {}
    for row in rows:
        by_name[row["name"]] = recipe = Recipe(row["steps"], [by_name[need] for need in row["needs"]])
        for name in (name_of(row), row["operation"]):
            found.setdefault(_shape(name), recipe)
    return found


def _shape(name: str) -> str:
    """The names of a path's parameters do not count."""
    return re.sub(r"\{[^{}]*\}", "{}", name).rstrip("/")
