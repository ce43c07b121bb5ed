"""Follows a $ref within a document, or into a file beside it. One that names a host is never fetched."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.plan.jsonvalue import brief

MAX_BYTES, MAX_DEPTH, MOST_PARTS = 64 << 20, 200, 1_000
Raw = dict[str, Any]


def mapping(value: Any) -> Raw:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def parsed(text: str, name: str) -> Any:
    found = documents.parse(text, name, MAX_BYTES, MAX_DEPTH, generated=True)
    return found[0].value if found else None


class Resolver:
    """All its work raises InputError."""

    def __init__(self, root: Raw, name: str, file: Path | None = None, project: Path | None = None) -> None:
        """Other files are read only for a document in a `file`: within the project, or else within its folder."""
        self._name, self._file = name, file and file.resolve()
        self._contents: dict[Path | None, Any] = {self._file: root}
        self._folders = [folder.resolve() for folder in (project, self._file and self._file.parent) if folder]
        self._bytes_left = MAX_BYTES
        self.unresolved: dict[str, None] = {}
        # For schemas.py: by a value's identity and a branch, that value and its Schema.
        self.schemas: dict[tuple[int, int], tuple[Any, Any]] = {}

    def target(self, reference: str) -> Raw:
        address, _, pointer = reference.partition("#")
        found = self._content(address) if pointer[:1] in "/" else None
        for part in pointer.split("/")[1:]:
            key = unquote(part).replace("~1", "/").replace("~0", "~")
            is_an_index = isinstance(found, list) and key.isdecimal()
            found = dict(enumerate(listed(found))).get(int(key)) if is_an_index else mapping(found).get(key)
        if found is None:
            self.unresolved[reference] = None
        return mapping(found)

    def follow(self, value: Any) -> Raw:
        """Gives the path item, parameter, body, media type or response that a value stands for."""
        found, seen = mapping(value), set[str]()
        while isinstance(reference := found.get("$ref"), str) and reference not in seen:
            seen.add(reference)
            self.check(len(seen), reference)
            found = self.target(reference)
        return found

    def check(self, parts: int, reference: str) -> None:
        if parts > MOST_PARTS:
            raise InputError(
                f"{self._name}: {brief(reference)} is part of a $ref that expands to more than {MOST_PARTS:,} parts, "
                "which is the limit. Flatten it."
            )

    def _content(self, address: str) -> Any:
        if not address:
            return self._contents[self._file]
        if self._file is None or "//" in address or "\0" in unquote(address):
            return None
        path = (self._file.parent / unquote(address)).resolve()
        if path not in self._contents and any(map(path.is_relative_to, self._folders)) and path.is_file():
            text = documents.read_text(path, self._bytes_left)
            self._bytes_left -= len(text)
            self._contents[path] = parsed(text, str(path))
            _anchor(self._contents[path], Path(address), set())
        return self._contents.get(path)


def _anchor(value: Any, file: Path, seen: set[int]) -> None:
    """Rewrites each $ref of another file as the document itself would spell it."""
    if not isinstance(value, dict | list) or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(reference := mapping(value).get("$ref"), str) and "//" not in reference:
        address, _, pointer = reference.partition("#")
        mapping(value)["$ref"] = f"{file.parent / address if address else file}#{pointer}"
    for item in value.values() if isinstance(value, dict) else value:
        _anchor(item, file, seen)
