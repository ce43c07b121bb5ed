"""Puts a script together: what it is about, its settings, the plan, and then the helpers."""

import graphlib
from collections.abc import Iterator
from dataclasses import replace

from gauntlet.engine.given_headers import may_have_cookies, sent_steps
from gauntlet.engine.result import Result
from gauntlet.plan.config import Config
from gauntlet.plan.logins import LoginNames
from gauntlet.plan.model import Plan
from gauntlet.plan.steps import Written, names_read, names_set, requests_in
from gauntlet.plan.templates import names_in
from gauntlet.reports.curl.blocks import lines_of, renewal
from gauntlet.reports.curl.expectations import expectations, shown_steps
from gauntlet.reports.curl.hiding import open_login, open_plan
from gauntlet.reports.curl.recorded import base_path_of, header_lines
from gauntlet.reports.curl.shell import comment, function, helpers_for, note, quote
from gauntlet.reports.curl.steps import StepWriter
from gauntlet.reports.curl.variables import ScriptNames, ShellVariables
from gauntlet.trace.model import SETUP_ROUND, Round, Trace

_TLS_OPTIONS = {"ca_file": "--cacert", "client_cert": "--cert", "client_key": "--key"}
_MACHINERY = "# The rest is machinery."
_START = """tmp=$(mktemp -d) || exit; trap 'rm -rf "$tmp"' EXIT
at=$tmp/main round=0 copy=0 iteration=0 held=; : >"$tmp/headers"; shopt -s nocasematch
plan
"""


def curl_script(written: Written, trace: Trace, result: Result, config: Config) -> str:
    """The logins, the setup, and the round that the result is about."""
    names = ScriptNames(written)
    plan, variables = open_plan(written, config, names)
    body = _plan_functions(plan, variables, trace, result.witness_round, config)
    settings = list(_settings(trace, names))
    helpers = helpers_for("\n".join([*settings, *body]), _features(trace, body))
    return "\n".join([*_about(plan, result), "", *settings, "", *body, "", _MACHINERY, *helpers, _START])


def _plan_functions(
    plan: Plan, variables: ShellVariables, trace: Trace, round_number: int, config: Config
) -> list[str]:
    names, steps = variables.names, _all_steps(plan)
    offered = LoginNames(config.login_variables, plan, variables.constants)
    use = offered.use(read := names_read(steps))
    logins = {user: open_login(user, config, names) for user in _in_order(use.users, config)}
    sent = sent_steps(trace, plan, {user: login for user, (login, _) in logins.items()})
    writer = StepWriter(trace.setup, base_path_of(trace, names), shown_steps(plan), offered.several)

    users = [step["user"] for step in requests_in(steps)]
    lines = list(header_lines(sent, config, list(config.headers) if names_in(users) else users, names))
    if not logins and any(each.phase == "login" for each in trace.exchanges()):
        lines.append(note("Gauntlet ran a login that is not in the config, so give this script a live session"))
    for user, (login, own) in logins.items():
        lines += [comment(f"The login of {user}"), *renewal(login.steps), *_starting_values(login, own)]
        lines += lines_of(login.steps, "login", StepWriter(_login_of(user, trace), writer.base_path), own, login)
    lines += _starting_values(plan, variables)
    for name in filter(read.__contains__, use.variables):
        lines.append(f'assign {variables.target(name)} "$json_{names.identifier(*use.variables[name])}"')
    if plan.setup:
        lines += [comment("Setup"), *renewal(plan.setup), *lines_of(plan.setup, "setup", writer, variables, plan)]

    writer = replace(writer, record=next((each for each in trace.rounds if each.number == round_number), Round(0, "")))
    lines += [f"round={writer.record.number}", *renewal([*plan.steps, *plan.cleanup])]
    if plan.cleanup:  # not sooner, or it would run without the round's values
        lines.append("""trap '(cleanup); rm -rf "$tmp"' EXIT""")
    lines += lines_of(plan.steps, "steps", writer, variables, plan)
    variables.checked.clear()
    cleanup = lines_of(plan.cleanup, "cleanup", writer, variables, plan)
    return [*function("plan", lines), *(function("cleanup", cleanup) if cleanup else ())]


def _all_steps(plan: Plan) -> list[Written]:
    return [each.model_dump(exclude_unset=True) for each in (*plan.setup, *plan.steps, *plan.cleanup)]


def _in_order(users: tuple[str, ...], config: Config) -> list[str]:
    """With the other users that their logins send as, who come first."""
    needs: dict[str, list[str]] = {}
    waiting = list(users)
    while waiting:
        if (user := waiting.pop(0)) not in needs:
            senders = (getattr(step, "user", user) for step in config.logins[user])
            needs[user] = [each for each in senders if each != user and each in config.logins]
            waiting += needs[user]
    return list(graphlib.TopologicalSorter(needs).static_order())


def _login_of(user: str, trace: Trace) -> Round:
    own = (each for each in trace.asides if any(one.phase == "login" and one.user == user for one in each.exchanges))
    return next(own, Round(SETUP_ROUND, ""))


def _starting_values(plan: Plan, variables: ShellVariables) -> Iterator[str]:
    """Of the constants that a step sets anew."""
    for name in names_set(_all_steps(plan)):
        if name in variables.constants:
            value = variables.json_word(f"{{{name}}}")
            del variables.constants[name]
            yield f"assign {variables.target(name)} {value}"


def _about(plan: Plan, result: Result) -> Iterator[str]:
    yield "#!/usr/bin/env bash"
    yield comment(f"{plan.name}: violated in {result.rounds.violated} of {result.rounds.run} rounds. This sends one.")
    yield from expectations(plan, result)


def _settings(trace: Trace, names: ScriptNames) -> Iterator[str]:
    urls = {"URL": trace.origin} | {f"URL_{number}": each for number, each in enumerate(trace.replicas, 2)}
    yield from (f'[ -n "${name}" ] || {name}={quote(url)}' for name, url in urls.items())
    yield "URLS=(" + " ".join(f'"${name}"' for name in urls) + ")"
    options = [f"{option} {quote(trace.tls[key])}" for key, option in _TLS_OPTIONS.items() if trace.tls.get(key)]
    options += [] if trace.tls.get("verify", True) else ["--insecure"]
    if options and any(url.startswith("https:") for url in urls.values()):
        yield f"tls=({' '.join(options)})"
    for name, meaning in names.wanted.items():
        yield f': "${{{name}:?set it in the environment}}"  {comment(meaning)}'


def _features(trace: Trace, body: list[str]) -> Iterator[str]:
    """The optional lines of the helpers that no word of the script switches on."""
    if any(map(may_have_cookies, trace.exchanges())):
        yield from ("cookies", "fields")
    if any("unique_upper" in line for line in body):
        yield "unique_lower"
