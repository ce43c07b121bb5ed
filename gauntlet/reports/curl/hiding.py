"""Takes the credentials out of a plan or a login, as an exported plan does, and says what each one was."""

import re
from collections.abc import Iterator
from typing import Any

from gauntlet.plan.config import Config
from gauntlet.plan.model import Plan, RequestStep
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.reports.curl.variables import Hidden, ScriptNames, ShellVariables
from gauntlet.reports.plan_files import detached, scrubbed


def open_plan(written: Written, config: Config, names: ScriptNames) -> tuple[Plan, ShellVariables]:
    return _without_credentials(detached(written)[0], config, names, "")


def open_login(user: str, config: Config, names: ScriptNames) -> tuple[Plan, ShellVariables]:
    steps = [step.model_dump(exclude_unset=True) for step in config.logins[user]]
    login, variables = _without_credentials({"name": "login", "steps": steps}, config, names, user)
    # A trace has every session header redacted, and no page shows the config.
    for headers in (step.session_headers for step in login.steps if isinstance(step, RequestStep)):
        for name in (name for name, value in headers.items() if not names_in(value)):
            headers[name] = f"{{{(variable := names.identifier('secret', user, name))}}}"
            variables.hidden[variable] = Hidden(f"the session header {name} in the login of {user}")
    return login, variables


def _without_credentials(
    written: Written, config: Config, names: ScriptNames, owner: str
) -> tuple[Plan, ShellVariables]:
    shared = {name: value for name, value in config.vars.items() if not _has_any(value, config.credentials)}
    constants = shared | written.get("vars", {})
    cleaned, _ = scrubbed(written | {"vars": constants}, config, owner or "plan")
    if owner:
        cleaned["steps"] = _without_environment(cleaned["steps"], config.credentials)
    hidden = dict(_taken_out(written, cleaned, f"the login of {owner}" if owner else "the plan", ""))
    for name, value in (config.vars | constants).items():
        is_text = isinstance(value, str)
        hidden[name] = Hidden(f"the value of {{{name}}}{'' if is_text else ', as JSON'}", is_text)
    return Plan.model_validate(cleaned), ShellVariables(names, cleaned["vars"], hidden, owner)


def _has_any(value: Any, secrets: list[str]) -> bool:
    if isinstance(value, dict | list):
        return any(_has_any(each, secrets) for each in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and any(each in value for each in secrets)


def _without_environment(value: Any, secrets: list[str], is_sent: bool = False) -> Any:
    """What a login took from the environment is a credential, however short."""
    if isinstance(value, list):
        return [_without_environment(each, secrets, is_sent) for each in value]
    if isinstance(value, dict):
        return {
            key: item
            if key in ("method", "expr")
            else _without_environment(item, secrets, is_sent or key in ("request", "session_headers", "let"))
            for key, item in value.items()
        }
    if not (is_sent and secrets and isinstance(value, str)):
        return value
    echo = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
    return re.sub(
        rf"{REFERENCE.pattern}|(?<![^\W_])(?:{echo})(?![^\W_])",
        lambda found: found[0] if found[2] else f"{{secret_env_{secrets.index(found[0]) + 1}}}",
        value,
    )


def _taken_out(before: Any, after: Any, whose: str, key: str) -> Iterator[tuple[str, Hidden]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in filter(before.__contains__, after):
            yield from _taken_out(before[name], after[name], whose, name)
    elif isinstance(before, list) and isinstance(after, list):
        for pair in zip(before, after, strict=True):
            yield from _taken_out(pair[0], pair[1], whose, key)
    else:
        for name in set(names_in(after)).difference(names_in(before)):
            yield name, Hidden(f"the credential under `{key}` in {whose}", isinstance(before, str))
