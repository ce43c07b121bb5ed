"""From what a user gave to programs: files are read and inlined, overrides applied, and `for_each` expanded."""

import itertools
import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.plan.compiler import compile_plan, read_plan, unpacked
from gauntlet.plan.config import Config
from gauntlet.plan.inlining import Inliner
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.model import Plan
from gauntlet.plan.problems import Problem, Source, refusal
from gauntlet.plan.program import Program
from gauntlet.plan.recipes import Cookbook, expand
from gauntlet.plan.steps import Written

_MAY_NAME_A_FILE = re.compile("'include':|'file':")
MOST_COMBINATIONS = 1_000
# The plans of one `for_each` together may be this many times as large as the largest plan.
_MOST_GROWTH = 4
_LONGEST_VALUE_IN_A_NAME, _LONGEST_NAME = 24, 200


@dataclass(frozen=True, slots=True)
class Overrides:
    rounds: int | None = None
    # The config has these too. Those that are `private` stay there alone, since a plan is stored.
    vars: dict[str, Any] = field(default_factory=dict)
    private: frozenset[str] = frozenset()

    def applied_to(self, plan: Written) -> Written:
        text = json.dumps(plan) if self.vars else ""
        public = {name: value for name, value in self.vars.items() if name not in self.private and name in text}
        for key in ("vars", "for_each") if self.vars else ():
            plan = plan | {key: {name: value for name, value in plan.get(key, {}).items() if name not in self.vars}}
        return (
            plan
            | ({"vars": plan["vars"] | public} if public else {})
            | ({"rounds": self.rounds} if self.rounds else {})
        )


@dataclass(slots=True)
class Loader:
    config: Config
    # The folder in which plans may name files. With none, they may not.
    root: Path | None = None
    overrides: Overrides | None = None
    cookbook: Cookbook | None = None
    # The files that plans named, and those that have the look of a plan.
    _used: set[Path] = field(default_factory=set)
    _plan_files: set[Path] = field(default_factory=set)

    def from_value(self, written: Any, source: Source | None = None, what: str = "The plan") -> list[Program]:
        """One for each combination of its `for_each`."""
        limits = self.config.limits
        written = unpacked(written, limits, f"{source.place() if source else ''}{what}")
        if self.root:
            if source and isinstance(written, dict) and {"name", "steps"} <= written.keys():
                self._plan_files.add(Path(source.name))
            if _MAY_NAME_A_FILE.search(str(written)):
                written, source = Inliner(self.root, limits, self._used).inline(written, source)
        written, source = expand(written, source, self.cookbook)
        plan = read_plan(written, limits, source, what)
        if self.overrides:
            plan = read_plan(self.overrides.applied_to(plan.as_written()), limits, source, what)
        if not plan.for_each:
            return [compile_plan(plan, self.config, source, what)]
        self._check_the_count(plan, source, what)
        return [compile_plan(each, self.config, source, what) for each in _combinations(plan)]

    def from_paths(self, paths: list[Path]) -> list[list[Program]]:
        """For each plan in the files and under the folders. There, a file that some plan names is no plan itself."""
        loaded: dict[Path, list[list[Program]] | InputError] = {}
        listed = [documents.files_in(path) if path.is_dir() else [path] for path in paths]
        for file in dict.fromkeys(file for files in listed for file in files):
            try:
                loaded[file] = self._from_file(file)
            except InputError as error:
                loaded[file] = error
        parts = {file for file in loaded if file.resolve() in self._used}
        errors = {file: error for file, error in loaded.items() if isinstance(error, InputError)}
        # A plan that failed may not have got to name its parts, so its error comes before theirs.
        for file in sorted(errors, key=lambda file: file not in self._plan_files):
            if file not in parts or parts == loaded.keys():
                raise errors[file]
        plans: list[list[Program]] = []
        for path, files in zip(paths, listed, strict=True):
            own = [loaded[file] for file in files if file not in parts]
            found = [plan for each in own if isinstance(each, list) for plan in each]
            if not found and parts.isdisjoint(files):
                suffixes = ", ".join(documents.SUFFIXES)
                raise InputError(f"{path} has no plans. A plan is a {suffixes} file with name and steps.")
            plans += found
        return plans

    def _from_file(self, file: Path) -> list[list[Program]]:
        """A document is one plan or a list of them."""
        plans = []
        for document in documents.read(file, self.config.limits.max_plan_bytes, self.config.limits.max_plan_depth):
            if isinstance(document.value, list):
                plans += [self.from_value(each, document.source.at((n,))) for n, each in enumerate(document.value)]
            else:
                plans.append(self.from_value(document.value, document.source))
        return plans

    def _check_the_count(self, plan: Plan, source: Source | None, what: str) -> None:
        limits = self.config.limits
        room = _MOST_GROWTH * (limits.max_plan_bytes + limits.max_file_bytes)
        most = min(
            MOST_COMBINATIONS, room // len(json.dumps(plan.model_dump(exclude_unset=True, exclude={"for_each"})))
        )
        if math.prod(map(len, plan.for_each.values())) > most:
            problem = Problem(("for_each",), f"it has more than the limit of {most:,} combinations. Use fewer values.")
            raise refusal(what, [problem], source)


def _combinations(plan: Plan) -> list[Written]:
    written = plan.model_dump(exclude_unset=True, exclude={"for_each"})
    plans = []
    for combination in itertools.product(*(enumerate(values) for values in plan.for_each.values())):
        chosen = dict(zip(plan.for_each, combination, strict=True))
        label = ", ".join(f"{name}={_spelt(*each)}" for name, each in chosen.items())[: _LONGEST_NAME // 2]
        name = f"{plan.name[: _LONGEST_NAME - len(label) - 2]}[{label}]"
        plans.append(written | {"name": name, "vars": plan.vars | {key: value for key, (_, value) in chosen.items()}})
    return plans


def _spelt(index: int, value: Any) -> str:
    text = as_text(value)
    return text if len(text) <= _LONGEST_VALUE_IN_A_NAME else f"#{index + 1}"
