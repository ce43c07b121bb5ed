"""Reads the YAML and JSON that people write, with a line for every value.

Plain scalars are typed as in JSON, so `no`, `2026-01-02` and `01234` stay text.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import deeper_than
from gauntlet.plan.problems import Location, Source

SUFFIXES = (".yaml", ".yml", ".json")
MAX_BYTES = 1 << 20
MAX_DEPTH = 64

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,400})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_STRING_TAG = "tag:yaml.org,2002:str"


class DocumentError(InputError):
    def __init__(self, name: str, line: int, cause: str) -> None:
        super().__init__(f"{name}:{line}: {cause}")
        self.line = line


@dataclass(frozen=True, slots=True)
class ParsedDocument:
    value: Any
    source: Source


def files_in(folder: Path) -> list[Path]:
    """The documents under a folder, apart from hidden ones."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and not path.is_dir())
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def read(path: Path, max_bytes: int = MAX_BYTES, max_depth: int = MAX_DEPTH) -> list[ParsedDocument]:
    return parse(read_text(path, max_bytes), str(path), max_bytes, max_depth)


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(raw) > max_bytes:
        raise DocumentError(str(path), 1, f"the file is over the limit of {max_bytes:,} bytes. Split it.")
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise DocumentError(str(path), line, "the text is not UTF-8 or UTF-16. Save the file as UTF-8.") from None


def parse(
    text: str, name: str, max_bytes: int = MAX_BYTES, max_depth: int = MAX_DEPTH, *, generated: bool = False
) -> list[ParsedDocument]:
    """Every document in the text that is not empty.

    One that another program `generated` may be large, so it gets no lines, and may have tags and repeated keys.
    """
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        if name.lower().endswith(".json") and isinstance(error, json.JSONDecodeError):
            raise DocumentError(name, error.lineno, f"not valid JSON: {error.msg}.") from None
    else:
        if generated:
            if deeper_than(value, max_depth):
                raise DocumentError(name, 1, f"nested more than {max_depth} levels deep.")
            return [ParsedDocument(value, Source(name))]
        # YAML's parser supplies the lines, limits and duplicate keys, but rejects a few valid JSON escapes.
        readable = re.sub(r"(?<=\\u)[dD](?=[89a-fA-F])", "0", re.sub(r"[\t\x7f-\x9f\u2028\u2029]", " ", text))
        try:
            return [
                ParsedDocument(value, found.source) for found in _Builder(name, max_bytes, max_depth).build(readable)
            ]
        except (yaml.YAMLError, UnicodeError):
            return [ParsedDocument(value, Source(name))]
    try:
        return _Builder(name, max_bytes, max_depth, generated).build(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and meets its own limit first
            raise DocumentError(name, line, f"nested more than {max_depth} levels deep.") from None
        mend = 'Check the indentation, and put quotes round text with a colon or a template: "/tasks/{id}".'
        if re.search(r"\xa0|^ *\t", "\n".join(text.split("\n")[max(line - 2, 0) : line]), re.MULTILINE):
            mend = "There is a tab or a no-break space here or just above. Use plain spaces."
        raise DocumentError(name, line, f"not valid YAML: {error.problem}. {mend}") from None
    except (yaml.YAMLError, UnicodeError):
        stray = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]", text)
        line = text.count("\n", 0, stray.start() if stray else 0) + 1
        raise DocumentError(name, line, "there is a control character here. Remove it.") from None


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not come yet."""

    value: Any
    location: Location
    start: Any
    size_before: int
    key: str | None = None
    merged: dict[str, Any] = field(default_factory=dict)
    merging: bool = False
    bare_key: bool = False


class _Builder:
    """Builds values from parser events, without recursion, so that limits apply before any cost."""

    def __init__(self, name: str, max_size: int, max_depth: int, generated: bool = False) -> None:
        self._is_strict = not generated
        self._name, self._max_size, self._max_depth = name, max_size, max_depth
        self._documents: list[ParsedDocument] = []
        self._lines: dict[Location, int] = {}
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._open: list[_Open] = []
        self._size = 0
        self._line = 1

    def build(self, text: str) -> list[ParsedDocument]:
        text = text.removeprefix("\ufeff")
        for event in yaml.parse(text, Loader=_LOADER):
            self._line = event.start_mark.line + 1 if event.start_mark else self._line
            if self._is_strict and getattr(event, "tag", None) not in (None, "!", _STRING_TAG):
                raise self._error("YAML tags are not supported. Put quotes round text that starts with !.")
            if isinstance(event, yaml.ScalarEvent):
                self._scalar(event)
            elif isinstance(event, yaml.AliasEvent):
                self._alias(event)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._begin(event)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._end(text, event)
        return self._documents

    def _scalar(self, event: Any) -> None:
        self._grow(len(event.value) + 1)
        value = event.value if event.style or event.tag else typed(event.value)
        if event.anchor:
            self._anchors[event.anchor] = value, len(event.value) + 1
        if self._awaits_key():
            self._set_key(event.value)
            self._open[-1].merging = event.value == "<<" and not event.style
            return
        if self._open:
            self._open[-1].bare_key = event.value == "" and not event.style
        self._locate()
        self._add(value)

    def _alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            raise self._error("this alias has no finished anchor before it. Put quotes round text that starts with *.")
        value, size = self._anchors[event.anchor]
        self._grow(size)
        self._locate()
        self._add(value)

    def _begin(self, event: Any) -> None:
        if len(self._open) >= self._max_depth:
            raise self._error(f"nested more than {self._max_depth} levels deep.")
        empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
        self._open.append(_Open(empty, self._locate(), event, self._size))
        self._grow(1)

    def _end(self, text: str, event: Any) -> None:
        done = self._open.pop()
        value = done.merged | done.value if done.merged else done.value
        lone_key = isinstance(value, dict) and done.start.flow_style and len(value) == 1 and done.bare_key
        if self._is_strict and lone_key and ":" not in text[done.start.end_mark.index : event.start_mark.index]:
            value = f"{{{next(iter(value))}}}"  # an unquoted {id} is a template, not a mapping
        if done.start.anchor:
            self._anchors[done.start.anchor] = value, self._size - done.size_before
        self._add(value)

    def _awaits_key(self) -> bool:
        return bool(self._open) and isinstance(self._open[-1].value, dict) and self._open[-1].key is None

    def _set_key(self, key: Any) -> None:
        parent = self._open[-1]
        if not isinstance(key, str):
            raise self._error("a key must be text. Put quotes round it.")
        if self._is_strict and key in parent.value:
            first = self._lines.get((*parent.location, key), self._line)
            raise self._error(f"the key {key[:60]!r} is given twice, first on line {first}. Keep one.")
        parent.key = key
        if self._is_strict:
            self._lines[(*parent.location, key)] = self._line

    def _locate(self) -> Location:
        location: Location = ()
        if self._open and self._is_strict:
            parent = self._open[-1]
            location = (*parent.location, len(parent.value) if isinstance(parent.value, list) else parent.key or "")
        self._lines.setdefault(location, self._line)
        return location

    def _add(self, value: Any) -> None:
        if not self._open:
            if self._anchors and deeper_than(value, self._max_depth):
                raise self._error(f"with its aliases expanded, nested more than {self._max_depth} levels deep.")
            if value is not None:
                self._documents.append(ParsedDocument(value, Source(self._name, self._lines)))
            self._lines = {}
            return
        parent = self._open[-1]
        if isinstance(parent.value, list):
            parent.value.append(value)
        elif parent.key is None:
            self._set_key(value)
        else:
            if parent.merging:
                self._merge(parent, value)
            else:
                parent.value[parent.key] = value
            parent.key, parent.merging = None, False

    def _merge(self, parent: _Open, value: Any) -> None:
        for mapping in value if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise self._error("<< takes a mapping or a list of mappings.")
            parent.merged = mapping | parent.merged

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > self._max_size:
            raise self._error(f"with its aliases expanded, the file is over the limit of {self._max_size:,} bytes.")

    def _error(self, cause: str) -> DocumentError:
        return DocumentError(self._name, self._line, cause)


def typed(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return json.loads(text) if _NUMBER.fullmatch(text) else text
