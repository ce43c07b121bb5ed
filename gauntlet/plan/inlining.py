"""Brings into a plan the files that its `include` and `file` name, so that it needs none of them afterwards.

It works on the plan as it was read, and leaves whatever is not of the right shape for the compiler to refuse.
"""

import base64
import mimetypes
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.plan.config import Limits
from gauntlet.plan.jsonvalue import brief, printable
from gauntlet.plan.problems import Location, Source

MOST_INCLUDES, DEEPEST_INCLUDE = 1_000, 10
_LABELS = {"name", "goal", "category"}


@dataclass(frozen=True, slots=True)
class _Origin:
    """Where a part of the plan was written."""

    source: Source
    # The files that led here, the outermost first.
    files: tuple[Path, ...]

    def at(self, *location: str | int) -> "_Origin":
        return _Origin(self.source.at(location), self.files)

    def error(self, cause: str) -> InputError:
        return InputError(printable(f"{self.source.place()}{cause}"))


class Inliner:
    """For one plan. The files that it reads are added to `used`."""

    def __init__(self, root: Path, limits: Limits, used: set[Path]) -> None:
        self._root, self._limits, self._used = root.resolve(), limits, used
        self._moved: dict[Location, Source] = {}
        self._includes = self._text_bytes = self._file_bytes = 0

    def inline(self, plan: Any, source: Source | None) -> tuple[Any, Source]:
        source = source or Source("")
        origin = _Origin(source, (Path(source.name).resolve(),) if source.name else ())
        inlined = self._part(plan, (), origin)
        if self._includes:
            _refuse_shifted_numbers(plan, inlined, origin)
        return inlined, replace(source, moved=self._moved if self._includes else {})

    def _part(self, part: Any, location: Location, origin: _Origin) -> Any:
        """A plan, a step, a lane or a stress block."""
        if not isinstance(part, dict):
            return part
        inlined = dict(part)
        for key, value in part.items():
            if key in ("setup", "steps", "cleanup", "race", "interleave") and isinstance(value, list):
                steps = self._flattened(value, origin.at(key))
                self._moved |= {(*location, key, index): own.source for index, (_, own) in enumerate(steps)}
                inlined[key] = [
                    self._part(step, (*location, key, index), own) for index, (step, own) in enumerate(steps)
                ]
            elif key == "stress":
                inlined[key] = self._part(value, (*location, key), origin.at(key))
            elif key == "request" and isinstance(value, dict):
                inlined[key] = self._request(value, origin.at(key))
        return inlined

    def _flattened(self, steps: list[Any], origin: _Origin) -> list[tuple[Any, _Origin]]:
        flat = []
        for index, step in enumerate(steps):
            if isinstance(step, dict) and step.keys() == {"include"} and isinstance(step["include"], str):
                flat += self._flattened(*self._steps_in(step["include"], origin.at(index, "include")))
            else:
                flat.append((step, origin.at(index)))
        return flat

    def _steps_in(self, name: str, origin: _Origin) -> tuple[list[Any], _Origin]:
        path, limits = self._find(name, origin), self._limits
        self._includes += 1
        self._text_bytes += path.stat().st_size
        if path in origin.files:
            cycle = " includes ".join(each.name for each in (*origin.files[origin.files.index(path) :], path))
            raise origin.error(f"this makes a cycle: {cycle}. Remove one of them.")
        if self._includes > MOST_INCLUDES or len(origin.files) > DEEPEST_INCLUDE:
            raise origin.error(f"a plan may have {MOST_INCLUDES:,} includes, nested {DEEPEST_INCLUDE} deep. Use fewer.")
        if self._text_bytes > limits.max_plan_bytes:
            limit = f"{limits.max_plan_bytes:,} bytes (limits.max_plan_bytes)"
            raise origin.error(f"with {brief(name)} included, the plan is over the limit of {limit}.")
        found = documents.read(path, limits.max_plan_bytes, limits.max_plan_depth)
        value = found[0].value if len(found) == 1 else None
        is_wrapped = isinstance(value, dict) and value.keys() - _LABELS == {"steps"}
        steps = value["steps"] if isinstance(value, dict) and is_wrapped else value
        if not isinstance(steps, list) or not steps:
            raise origin.error(f"{brief(name)} must hold a list of steps, or an object with only `name` and `steps`.")
        return steps, _Origin(found[0].source.at(("steps",) if is_wrapped else ()), (*origin.files, path))

    def _request(self, request: dict[str, Any], origin: _Origin) -> dict[str, Any]:
        headers, parts = request.get("headers", {}), request.get("multipart")
        if _names_a_file(request):
            if isinstance(headers, dict) and "content-type" not in map(str.lower, map(str, headers)):
                request = request | {"headers": headers | {"Content-Type": _media_type(request["file"])}}
            return self._with_bytes(request, origin)
        if not isinstance(parts, dict):
            return request
        files = {
            name: {"filename": Path(part["file"]).name, "content_type": _media_type(part["file"])}
            | self._with_bytes(part, origin.at("multipart", name))
            for name, part in parts.items()
            if _names_a_file(part)
        }
        return request | {"multipart": parts | files}

    def _with_bytes(self, holder: dict[str, Any], origin: _Origin) -> dict[str, Any]:
        name, origin, limit = holder["file"], origin.at("file"), self._limits.max_file_bytes
        if "base64" in holder:
            raise origin.error("give one of `file` and `base64`.")
        try:
            with self._find(name, origin).open("rb") as file:
                content = file.read(limit - self._file_bytes + 1)
        except OSError as error:
            raise origin.error(f"{brief(name)} cannot be read: {error.strerror}.") from None
        self._file_bytes += len(content)
        if self._file_bytes > limit:
            raise origin.error(
                f"with {brief(name)}, the plan's files are over the limit of {limit:,} bytes (limits.max_file_bytes)."
            )
        rest = {key: value for key, value in holder.items() if key != "file"}
        return rest | {"base64": base64.b64encode(content).decode()}

    def _find(self, name: str, origin: _Origin) -> Path:
        """Beside the file that names it, or else from the project folder."""
        folders = [*(file.parent for file in origin.files[-1:]), self._root]
        try:
            paths = [Path(os.path.realpath(folder / name)) for folder in folders]
            path = next((each for each in paths if each.exists()), paths[0])
            is_file = path.is_file()
        except (OSError, ValueError):
            raise origin.error(f"{brief(name)} is not a usable path.") from None
        if not path.is_relative_to(self._root):
            raise origin.error(f"{brief(name)} lies outside the project folder, {self._root}. Copy it in.")
        if not is_file:
            mend = "It takes no templates." if "{" in name else "Give its path from this file, or the project folder."
            raise origin.error(f"there is no file {brief(name)}. {mend}")
        self._used.add(path)
        return path


def _names_a_file(holder: Any) -> bool:
    return isinstance(holder, dict) and isinstance(holder.get("file"), str)


def _media_type(name: str) -> str:
    media_type, compression = mimetypes.guess_type(name)
    return media_type if media_type and not compression else "application/octet-stream"


def _refuse_shifted_numbers(plan: dict[str, Any], inlined: dict[str, Any], origin: _Origin) -> None:
    """A number could count the include as one step or as all of its own, and the wrong step might hold."""
    steps, assertions = plan.get("steps"), plan.get("assertions")
    if not isinstance(steps, list) or not isinstance(assertions, list) or len(steps) == len(inlined["steps"]):
        return
    first = next(number for number, step in enumerate(steps, 1) if isinstance(step, dict) and "include" in step)
    for index, assertion in enumerate(assertions):
        if isinstance(assertion, dict) and isinstance(number := assertion.get("step_index"), int) and number >= first:
            where = origin.at("assertions", index, "step_index")
            raise where.error("an `include` shifts the steps' numbers. Give the step an `id`, and name it with `step`.")
