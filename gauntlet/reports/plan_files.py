"""A stored plan as a file that `gauntlet run` takes, without the credentials that were written in it."""

import copy
import re
from typing import Any

import yaml

from gauntlet.plan.config import FOLDER, Config
from gauntlet.plan.mutation import Written, written_requests
from gauntlet.plan.templates import names_in
from gauntlet.trace import credentials

_SHORTEST_ECHO = 8


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# Gauntlet reads these as numbers, booleans or null, and PyYAML would write them without quotes.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"(?i)(-?[0-9.]+e[-+]?[0-9]+|true|false|null)$"), None
)


def plan_file(plan: Written, config: Config) -> str:
    clean, needed = without_credentials(plan, config)
    header = f"# Credentials were taken out. Give these under `vars` in {FOLDER}/config.yaml: {', '.join(needed)}\n"
    return (header if needed else "") + str(yaml.dump(clean, Dumper=_Dumper, sort_keys=False, width=120))


def without_credentials(plan: Written, config: Config) -> tuple[Written, list[str]]:
    """The plan with a variable in place of each credential, and the variables that the config must now give."""
    plan = copy.deepcopy(plan)
    variables: dict[str, str] = {}

    def replace(secret: str) -> str:
        if not secret or names_in(secret):
            return secret
        return f"{{{variables.setdefault(secret, f'secret_{len(variables) + 1}')}}}"

    def in_headers(headers: dict[str, Any]) -> dict[str, Any]:
        return {
            name: credentials.in_header(name, value, replace) if value and credentials.is_secret_name(name) else value
            for name, value in headers.items()
        }

    for step in written_requests([*plan.get("setup", []), *plan["steps"], *plan.get("cleanup", [])]):
        request = step["request"]
        request |= credentials.in_value({key: request[key] for key in request.keys() - {"method", "headers"}}, replace)
        for owner, key in ((request, "headers"), (step, "session_headers")):
            if owner.get(key):
                owner[key] = in_headers(owner[key])
    secret_vars = [
        name for name, value in plan.get("vars", {}).items() if credentials.in_value(value, lambda _: "", name) != value
    ]
    for name in secret_vars:
        variables.setdefault(str(plan["vars"].pop(name)), name)
    configured = [
        value
        for headers in config.users.values()
        for name, value in headers.items()
        if name.lower() not in credentials.HARMLESS_HEADERS
    ]
    echoes = {each for each in [*variables, *config.credentials, *configured] if len(each) >= _SHORTEST_ECHO}
    plan = _without_echoes(plan, sorted(echoes, key=len, reverse=True), replace)
    used = set(names_in(plan))
    return plan, [
        name for name in dict.fromkeys([*variables.values(), *secret_vars]) if name in used or name in secret_vars
    ]


def _without_echoes(value: Any, secrets: list[str], replace: credentials.Replace) -> Any:
    if isinstance(value, dict):
        return {key: _without_echoes(item, secrets, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_echoes(item, secrets, replace) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        if secret in value:
            value = value.replace(secret, replace(secret))
    return value
