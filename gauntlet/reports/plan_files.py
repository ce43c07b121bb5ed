"""A stored plan as a file that `gauntlet run` takes, without the credentials that were written in it."""

import copy
import re
from decimal import Decimal
from typing import Any

import yaml

from gauntlet.plan import blobs
from gauntlet.plan.assignments import expression_in
from gauntlet.plan.cel import compile_expression
from gauntlet.plan.config import FOLDER, GIVEN, Config, is_a_stand_in
from gauntlet.plan.steps import Written, lets_in, names_read, names_set, requests_in
from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.trace import credentials

_SHORTEST_ECHO = 8
_FLOAT = "tag:yaml.org,2002:float"
_CEL_STRING = re.compile(r"""(["'])(?:\\.|(?!\1)[^\\])*\1""")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_float(dumper: _Dumper, value: float) -> yaml.Node:
    """Gauntlet reads an exponent of three digits as text."""
    if not re.search(r"e[-+]\d{3}", repr(value)):
        return dumper.represent_float(value)
    digits = format(Decimal(repr(value)), "f")
    return dumper.represent_scalar(_FLOAT, digits if "." in digits else f"{digits}.0")


_Dumper.add_representer(float, _represent_float)
# Gauntlet reads these as numbers, booleans or null, and PyYAML would write them without quotes.
_Dumper.add_implicit_resolver(_FLOAT, re.compile(r"(?i)(-?[0-9.]+e[-+]?[0-9]+|true|false|null)$"), None)


def scrubbed(plan: Written, config: Config, label: str) -> tuple[Written, list[str]]:
    """Gives it without its credentials, and the variables that the config must then have.

    `label` goes into the variables' names, since one config serves every file.
    """
    plan = copy.deepcopy(plan)
    return plan, _Scrubber(plan, config, label).scrub()


def plan_file(plan: Written, config: Config, label: str) -> str:
    plan, needed = scrubbed(plan, config, label)
    notes = {
        "Give these under `vars`": [name for name in needed if not name.startswith(GIVEN)],
        "These come from `scan.values`": [name for name in needed if name.startswith(GIVEN)],
    }
    header = "".join(
        f"# Credentials were taken out. {note} in {FOLDER}/config.yaml: {', '.join(names)}\n"
        for note, names in notes.items()
        if names
    )
    return header + str(yaml.dump(plan, Dumper=_Dumper, sort_keys=False, width=120))


def detached(plan: Written) -> tuple[Written, dict[str, bytes]]:
    """With each large binary body as a `file`, since a plan file's size is limited. The files go by their names."""
    plan, files = copy.deepcopy(plan), {}
    for request in (step["request"] for step in requests_in(_all_steps(plan))):
        for holder in (request, *(request.get("multipart") or {}).values()):
            text = holder.get("base64") if isinstance(holder, dict) else None
            if text and not names_in(text) and (name := (blob := blobs.decoded(text)).shown.get(blobs.FILE)):
                del holder["base64"]
                holder["file"], files[name] = name, blob.content
                if holder is not request:
                    holder.setdefault("filename", None)
    return plan, files


def _all_steps(plan: Written) -> list[Written]:
    return [*plan.get("setup", []), *plan["steps"], *plan.get("cleanup", [])]


class _Scrubber:
    """Puts a variable in place of each credential."""

    def __init__(self, plan: Written, config: Config, label: str) -> None:
        self._plan = plan
        self._prefix = f"secret_{re.sub(r'[^A-Za-z0-9]', '_', label)[-60:]}"
        self._steps = requests_in(_all_steps(plan))
        self._lets = [step["let"] for step in lets_in(_all_steps(plan))]
        signing = filter(None, (expression_in(value) for let in self._lets for value in let.values()))
        self._keys = {name for expression in signing for name in expression.key_variables}
        self._constants: dict[str, Any] = plan.get("vars", {})
        self._removed: list[str] = []
        self._offered = {name for names in config.login_variables.values() for name in names}
        self._variables = {
            value: name
            for name, value in config.vars.items()
            if isinstance(value, str) and name not in self._constants
            if credentials.is_secret_name(name) or value in config.credentials
        }
        self._known = set(config.credentials)
        for headers in config.headers.values():
            for name, value in headers.items():
                if name.lower() not in credentials.HARMLESS_HEADERS:
                    credentials.in_header(name, value, self._learn)

    def scrub(self) -> list[str]:
        """Changes the plan, and gives the variables that the config must now have."""
        stand_ins = set(filter(is_a_stand_in, names_read(_all_steps(self._plan))))
        for name, value in list(self._constants.items()):
            if name in stand_ins or credentials.in_value(value, self._learn, name) != value:
                self._remove(name)
        for step in self._steps:
            request = step["request"]
            parts = {key: value for key, value in request.items() if key not in ("method", "headers")}
            request |= credentials.in_value(parts, self._replace)
            for headers in (request.get("headers", {}), step.get("session_headers", {})):
                headers |= {name: self._in_header(name, value) for name, value in headers.items() if value}
        for let in self._lets:
            let |= {name: self._in_assignment(name, value) for name, value in let.items()}
        self._scrub_echoes()
        text = str(self._plan)
        used = [name for name in self._variables.values() if f"{{{name}}}" in text or f"vars.{name}" in text]
        steps = _all_steps(self._plan)
        declared = {*names_set(steps), *self._constants, *self._offered}
        # As a scan's plan has, whose recorded credentials were never stored.
        lacking = (
            each
            for each in sorted(names_read(steps) - declared)
            if each in stand_ins or (credentials.is_secret_name(each.rstrip("_0123456789")) and "." not in each)
        )
        return list(dict.fromkeys([*used, *self._removed, *lacking]))

    def _scrub_echoes(self) -> None:
        """Only in free text and where templates work: a user or a selector may be spelt like a weak password."""
        secrets = sorted((each for each in {*self._known, *self._variables} if len(each) >= _SHORTEST_ECHO), key=len)
        if not secrets:
            return
        echo = re.compile("|".join(map(re.escape, reversed(secrets))))
        echo_or_template = re.compile(f"{REFERENCE.pattern}|{echo.pattern}")

        def clean(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: clean(item) for key, item in value.items()}
            if isinstance(value, list):
                return [clean(item) for item in value]
            if not isinstance(value, str):
                return value
            return echo_or_template.sub(lambda found: found[0] if found[2] else self._replace(found[0]), value)

        def clean_literal(literal: re.Match[str]) -> str:
            quote = literal[1]
            joined = echo.sub(lambda found: f"{quote} + vars.{self._name(found[0])} + {quote}", literal[0])
            return joined if joined == literal[0] else f"({joined})"

        for name, value in list(self._constants.items()):
            if echo.search(str(value)):
                self._remove(name)
        assertions = self._plan.get("assertions", [])
        places = [(self._plan, "name"), (self._plan, "goal"), (self._plan, "mutant_of")]
        places += [(step, key) for step in self._steps for key in ("request", "session_headers")]
        places += [(let, name) for let in self._lets for name in let if not expression_in(let[name])]
        places += [(step.get("until") or {}, "expected") for step in self._steps]
        places += [(each, key) for each in assertions for key in ("name", "expected")]
        places += [(each.get("where") or {}, "expected") for each in assertions]
        for owner, key in places:
            if key in owner:
                owner[key] = clean(owner[key])
        expressions = [(value, "expr") for let in self._lets for value in let.values() if expression_in(value)]
        expressions += [(each, "expr") for each in assertions] + [(step, "when") for step in self._steps]
        for owner, key in expressions:
            if isinstance(owner.get(key), str):
                owner[key] = _CEL_STRING.sub(clean_literal, owner[key])

    def _in_assignment(self, name: str, value: Any) -> Any:
        """A signing key is a credential by its use."""
        if (expression := expression_in(value)) is None:
            is_a_key = isinstance(value, str) and name in self._keys
            return self._replace(value) if is_a_key else credentials.in_value(value, self._replace, name)
        for key in expression.key_variables & self._constants.keys():
            self._remove(key)

        def as_variable(literal: re.Match[str]) -> str:
            text = compile_expression(literal[0]).value({}, {}, 0)
            return f"vars.{self._name(text)}" if text and text in expression.key_texts else literal[0]

        return {"expr": _CEL_STRING.sub(as_variable, expression.text)} if expression.key_texts else value

    def _in_header(self, name: str, value: str) -> str:
        if credentials.is_secret(name, value):
            return credentials.in_header(name, value, self._replace)
        return credentials.in_text(value, self._replace)

    def _replace(self, secret: str) -> str:
        names = names_in(secret)
        for name in names:
            if name in self._constants:  # a credential by its use, whatever its name
                self._remove(name)
        return secret if names or not secret else f"{{{self._name(secret)}}}"

    def _name(self, secret: str) -> str:
        count = sum(name.startswith(self._prefix) for name in self._variables.values())
        return self._variables.setdefault(secret, f"{self._prefix}_{count + 1}")

    def _remove(self, name: str) -> None:
        self._variables.setdefault(str(self._constants.pop(name)), name)
        self._removed.append(name)

    def _learn(self, secret: str) -> str:
        self._known.add(secret)
        return ""
