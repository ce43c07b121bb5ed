"""Reads weapon files. One that is broken hides no other."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.plan.config import FOLDER
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import did_you_mean, validate
from gauntlet.weapons.model import ID_PATTERN, Weapon, WrittenWeapon

BUILTIN = "builtin"
CATALOGUE = Path(__file__).with_name("catalogue")
DEFAULT_PATH = f"{FOLDER}/weapons"

_BLOCKER_LIST = re.compile(r"^blockers[ \t]*:[ \t]*(?:#.*)?\n(?:(?:[ \t].*|- .*|#.*|)(?:\n|\Z))*", re.MULTILINE)
_ITEM = re.compile(r"^( *)- +(.*(?:\n\1 +(?![ #]|- ).+)*)", re.MULTILINE)
_WHOLE_ITEM = re.compile(r"^(( *)- +).*(?:\n(?:\2[ \t].*|[ \t]*(?:#.*)?$))*", re.MULTILINE)
_KEY = re.compile(r"""(?:^[ -]*|[{,]\s*)["']?(text|need)s?["']?:(?!\S)""", re.MULTILINE)
_YAML_SYNTAX = re.compile(r"""[|>][-+0-9]*\s.*|[&*]\w+(\s.*)?|("(\\.|[^"\\])*"|'(''|[^'])*')\s*(#.*)?""", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Broken:
    id: str
    file: str
    line: int
    # May quote the file, so it is never shown to the attacking side.
    cause: str = field(repr=False)

    @property
    def notice(self) -> str:
        return f"{self.file}:{self.line}: this weapon cannot be loaded. get_weapon tells the Orchestrator why."


@dataclass(slots=True)
class Arsenal:
    weapons: dict[str, Weapon] = field(default_factory=dict)
    broken: list[Broken] = field(default_factory=list)

    def get(self, weapon_id: str) -> Weapon:
        if cause := next((each.cause for each in self.broken if each.id == weapon_id), None):
            raise InputError(cause)
        if weapon_id not in self.weapons:
            causes = "".join(f"\n{each.cause}" for each in self.broken[:3])
            raise InputError(f"There is no weapon {brief(weapon_id)}. {did_you_mean(weapon_id, self.weapons)}{causes}")
        return self.weapons[weapon_id]

    def choose(self, weapon_ids: list[str] | None) -> list[Weapon]:
        """None means all, and then a broken file is an error: leaving it out could turn a block into a pass."""
        wanted = [*self.weapons, *(each.id for each in self.broken)] if weapon_ids is None else weapon_ids
        return [self.get(weapon_id) for weapon_id in dict.fromkeys(wanted)]


def load_weapons(project: Path, weapons_path: str | None = None) -> Arsenal:
    written = weapons_path or DEFAULT_PATH
    path = CATALOGUE if written == BUILTIN else project / written
    try:
        path.stat()
    except (OSError, ValueError):
        raise InputError(
            f"There are no weapons at {brief(written, 300)} in {project}. Write some there, run `gauntlet init`, or "
            f'pass weapons_path "{BUILTIN}" for the catalogue.'
        ) from None
    arsenal = Arsenal()
    files = [file for file in documents.files_in(path) if file.suffix.lower() != ".json"] if path.is_dir() else [path]
    for file in files:
        _load_file(file, str(file.relative_to(project) if file.is_relative_to(project) else file), arsenal)
    return arsenal


def _load_file(file: Path, name: str, arsenal: Arsenal) -> None:
    default_id = _snake_case(file.stem)
    try:
        found = documents.parse(_quote_blockers(documents.read_text(file)), name)
        if not found:
            raise documents.DocumentError(name, 1, "the file is empty. A weapon has title, description and blockers.")
    except InputError as error:
        arsenal.broken.append(Broken(default_id, name, _line_of(error), str(error)))
        return
    for document in found:
        try:
            weapon = validate(WrittenWeapon, document.value, f"The weapon in {name}", document.source).weapon()
        except InputError as error:
            # Under its own id, so that it does not hide a neighbour that is named after the file.
            declared = document.value.get("id") if isinstance(document.value, dict) else None
            weapon_id = declared if isinstance(declared, str) and re.fullmatch(ID_PATTERN, declared) else default_id
            arsenal.broken.append(Broken(weapon_id, name, _line_of(error), str(error)))
            continue
        weapon.id = weapon.id or default_id
        if weapon.id in arsenal.weapons:
            line = document.source.line(("id",))
            cause = f"{name}:{line}: another weapon has the id {weapon.id}. Give this one its own `id`."
            arsenal.broken.append(Broken(weapon.id, name, line, cause))
        else:
            arsenal.weapons[weapon.id] = weapon


def _line_of(error: InputError) -> int:
    found = re.search(r":([0-9]+): ", str(error))
    return int(found[1]) if found else 1


def _snake_case(stem: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", stem)).strip("_").lower() or "weapon"


def _quote_blockers(text: str) -> str:
    """Blockers are sentences, whose colons, braces and # are not YAML's. Every line keeps its number."""

    def quoted(sentence: str) -> str:
        if _YAML_SYNTAX.fullmatch(sentence):
            return sentence
        lines = [re.sub(r"\s#\s(?!\d).*", "", line).strip() for line in sentence.split("\n")]
        return json.dumps(" ".join(lines), ensure_ascii=False) + "\n" * (len(lines) - 1)

    def quote(item: re.Match[str]) -> str:
        if set(_KEY.findall(item[0])) != {"text", "need"}:
            return _ITEM.sub(lambda each: each[0].removesuffix(each[2]) + quoted(each[2]), item[0])
        indent = len(item[1])
        text = re.compile(rf"^([ -]{{{indent}}}text: +)(.*(?:\n {{{indent + 1},}}[^\s#].*)*)", re.MULTILINE)
        return text.sub(lambda found: found[1] + quoted(found[2]), item[0])

    return _BLOCKER_LIST.sub(lambda block: _WHOLE_ITEM.sub(quote, block[0]), re.sub(r"\r\n?", "\n", text))
