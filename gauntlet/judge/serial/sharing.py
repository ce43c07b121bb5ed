"""Lists that all rounds add to. Only a round's own rows say anything about its race."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gauntlet.judge.serial.masking import Leaf, Path

_PAGING_KEY = re.compile(r"next|prev|more|pag(e|ing|ination)|cursor|total|count|links|^meta$|last", re.I)


@dataclass(slots=True)
class SharedLists:
    paths: set[Path] = field(default_factory=set)
    # Paging, and pages that do not reach the round's own rows: both depend on how many rounds came before.
    unusable: set[Path] = field(default_factory=set)

    def learn(self, tree: Any) -> None:
        for path, value in _walk(tree, ()):
            if isinstance(value, dict):
                for key, rows in value.items():
                    if isinstance(rows, list) and _is_shared(rows):
                        self._add((*path, key), rows, value if path else {})

    def own_rows(self, value: Any, path: Path = ()) -> Any:
        if not self.paths or isinstance(value, Leaf):
            return value
        if isinstance(value, dict):
            return {key: self.own_rows(item, (*path, key)) for key, item in value.items()}
        rows = [row for row in value if path not in self.paths or "own" in _owners(row)]
        return [self.own_rows(row, (*path, "*")) for row in rows]

    def _add(self, path: Path, rows: list[Any], envelope: dict[str, Any]) -> None:
        if "*" in path:
            return  # within a row, which is kept or left out whole
        self.paths.add(path)
        if "own" not in _owners(rows):
            self.unusable.add(path)
        self.unusable.update((*path[:-1], key) for key in envelope if key != path[-1] and _PAGING_KEY.search(key))


def _is_shared(rows: list[Any]) -> bool:
    return "other" in _owners(rows)


def _owners(value: Any) -> set[str | None]:
    return {each.owner for _, each in _walk(value, ()) if isinstance(each, Leaf)}


def _walk(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, (*path, "*"))
