"""Runs in the store: their frozen weapons, and the evidence for each."""

import functools
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from gauntlet.engine.digest import Digest
from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import did_you_mean
from gauntlet.runs.records import Dismissal, Finding, Iteration, RecordedFinding
from gauntlet.store import formats
from gauntlet.store.database import StoreFile, seal
from gauntlet.store.project import Project
from gauntlet.weapons.model import Weapon
from gauntlet.weapons.shield import Shield

_SHIELDED_RUNS = 20


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    started_at: str
    weapons: dict[str, Weapon]

    def weapon(self, weapon_id: str) -> Weapon:
        if weapon_id not in self.weapons:
            raise InputError(f"The run has no weapon {brief(weapon_id)}. {did_you_mean(weapon_id, self.weapons)}")
        return self.weapons[weapon_id]

    def weapon_for(self, weapon_id: str | None) -> Weapon:
        if not weapon_id and len(self.weapons) != 1:
            raise InputError(f"run_id needs weapon_id. {did_you_mean('', self.weapons)}")
        return self.weapon(weapon_id or next(iter(self.weapons)))

    def choose(self, weapon_ids: list[str] | None) -> list[Weapon]:
        return [self.weapon(each) for each in dict.fromkeys(self.weapons if weapon_ids is None else weapon_ids)]


@dataclass(frozen=True, slots=True)
class Dossier:
    """All the evidence for one weapon in one run."""

    weapon: Weapon
    attacks: list[Digest]
    # Each with its blocker's index.
    holdouts: list[tuple[int, Digest]]
    findings: list[RecordedFinding]
    dismissed: list[Dismissal] = field(default_factory=list)
    # By a blocker's index: why it is said not to apply.
    exemptions: dict[int, str] = field(default_factory=dict)
    # The attacks whose plans were given out as mutants before they ran. Any plan can say that it is one.
    mutants: set[str] = field(default_factory=set)

    @property
    def targets(self) -> set[tuple[str, ...]]:
        """Each execution's origin, with those of its replicas."""
        return {(each.origin, *each.replicas) for each in (*self.attacks, *(each for _, each in self.holdouts))}


class Ledger:
    def __init__(self, project: Project) -> None:
        self._database = project.database

    def start(self, weapons: list[Weapon]) -> Run:
        now = datetime.now(UTC)
        run_id = f"run_{now:%Y%m%d}_{secrets.token_hex(6)}"
        frozen = seal([weapon.model_dump() for weapon in weapons])
        with self._database.writing() as connection:
            started_at = now.isoformat(timespec="microseconds")
            connection.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?)", (run_id, started_at, frozen))
        return self.run(run_id)

    def run(self, run_id: str) -> Run:
        rows = self._select("started_at, weapons FROM runs WHERE id = ?", run_id)
        if not rows:
            recent = ", ".join(self._recent_runs()[:3])
            mend = f"The latest are {recent}." if recent else "This project has none yet: start_run makes one."
            raise InputError(f"There is no run {brief(run_id)}. {mend}")
        return Run(run_id, rows[0][0], {weapon.id: weapon for weapon in _thaw(self._database, rows[0][1])})

    def is_assembled(self, run: Run) -> bool:
        return bool(self._select("run FROM assembled WHERE run = ?", run.id))

    def mark_assembled(self, run: Run) -> None:
        with self._database.writing() as connection:
            connection.execute("INSERT OR IGNORE INTO assembled VALUES (?)", (run.id,))

    def has_used(self, weapon_id: str) -> bool:
        return any(weapon_id in self.run(run_id).weapons for run_id in self._recent_runs())

    def shield(self, run_id: str | None = None) -> Shield:
        """Knows the blockers of the latest runs, and of the one named if it exists."""
        if not self._database.path.exists():
            return Shield([])
        recent = "SELECT number FROM runs ORDER BY number DESC LIMIT ?"
        rows = self._select(f"DISTINCT weapons FROM runs WHERE id = ? OR number IN ({recent})", run_id, _SHIELDED_RUNS)
        return _shield_of(self._database, tuple(frozen for (frozen,) in rows))

    def iterations(self, run: Run, weapon: Weapon) -> list[Iteration]:
        iterations, count = [], 0
        for (sealed,) in self._select(
            "record FROM iterations WHERE run = ? AND weapon = ? ORDER BY number", run.id, weapon.id
        ):
            record = formats.iteration(self._database.unseal(sealed))
            findings = [
                RecordedFinding(index, Finding.model_validate(each["finding"]), each["hits"], each.get("route"))
                for index, each in enumerate(record["findings"], count)
            ]
            count += len(findings)
            dismissed = [Dismissal.model_validate(each) for each in record["dismissed"]]
            iterations.append(Iteration(record["spec"], record["execution_ids"], findings, record["plans"], dismissed))
        return iterations

    def findings(self, run: Run, weapon: Weapon) -> list[RecordedFinding]:
        return [finding for iteration in self.iterations(run, weapon) for finding in iteration.findings]

    def attacks(self, run: Run, weapon: Weapon) -> list[Digest]:
        return [digest for _, digest in self._cited("attacks", "0", run, weapon)]

    def give_out(self, run: Run, mutant_hashes: list[str]) -> None:
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        with self._database.writing() as connection:
            rows = ((run.id, each, now) for each in mutant_hashes)
            connection.executemany("INSERT OR IGNORE INTO mutants VALUES (?, ?, ?)", rows)

    def exemptions(self, run: Run, weapon: Weapon) -> dict[int, str]:
        rows = self._select("blocker, reason FROM exemptions WHERE run = ? AND weapon = ?", run.id, weapon.id)
        return {blocker: self._database.unseal(reason) for blocker, reason in rows}

    def holdouts(self, run: Run, weapon: Weapon) -> list[tuple[int, Digest]]:
        found = self._cited("holdouts", "blocker", run, weapon)
        if any(blocker not in range(len(weapon.blockers)) for blocker, _ in found):
            raise self._database.damaged("a holdout names no blocker")
        return found

    def dossiers(self, run: Run) -> dict[str, Dossier]:
        with self._database.reading():
            return {weapon.id: self.dossier(run, weapon) for weapon in run.weapons.values()}

    def dossier(self, run: Run, weapon: Weapon) -> Dossier:
        iterations, attacks = self.iterations(run, weapon), self._cited("attacks", "started_at", run, weapon)
        given = dict(self._select("plan_hash, given_at FROM mutants WHERE run = ?", run.id))
        return Dossier(
            weapon,
            [each for _, each in attacks],
            self.holdouts(run, weapon),
            [finding for each in iterations for finding in each.findings],
            [dismissal for each in iterations for dismissal in each.dismissed],
            self.exemptions(run, weapon),
            {
                each.id
                for started_at, each in attacks
                if each.mutant and given.get(each.plan_hash, started_at) < started_at
            },
        )

    def _cited(self, table: str, column: str, run: Run, weapon: Weapon) -> list[tuple[Any, Digest]]:
        # A left join, so that a lost execution is an error and not one failure fewer.
        query = f"{column}, digest FROM {table} LEFT JOIN executions ON number = execution WHERE run = ? AND weapon = ?"
        rows = self._select(f"{query} ORDER BY execution", run.id, weapon.id)
        return [(value, formats.digest(self._database.unseal(digest))) for value, digest in rows]

    def _recent_runs(self) -> list[str]:
        return [run_id for (run_id,) in self._select("id FROM runs ORDER BY number DESC LIMIT ?", _SHIELDED_RUNS)]

    def _select(self, query: str, *values: Any) -> list[Any]:
        with self._database.reading() as connection:
            return connection.execute(f"SELECT {query}", values).fetchall()


def _thaw(database: StoreFile, frozen: bytes) -> list[Weapon]:
    return [Weapon.model_construct(**weapon) for weapon in database.unseal(frozen)]


@functools.lru_cache(maxsize=1)
def _shield_of(database: StoreFile, runs: tuple[bytes, ...]) -> Shield:
    return Shield(weapon for frozen in runs for weapon in _thaw(database, frozen))
