"""Writes into a script what only the trace knows: the users' headers, and the base URL's path."""

from collections.abc import Iterator

from gauntlet.engine.given_headers import Sent, unexplained_headers
from gauntlet.plan.config import Config
from gauntlet.reports.curl.shell import quote
from gauntlet.reports.curl.variables import ScriptNames
from gauntlet.trace.model import Trace
from gauntlet.trace.redaction import FINGERPRINT


def base_path_of(trace: Trace, names: ScriptNames) -> str:
    return _with_markers(trace.base_path, names, ("base_path",), f"the base path {trace.base_path}")


def header_lines(sent: Sent, config: Config, users: list[str], names: ScriptNames) -> Iterator[str]:
    """`send` gives a user X-User by itself. Those of the `users` who never sent anything go by the config."""
    given = unexplained_headers(sent)
    for user in (each for each in users if each not in given and each in config.headers):
        given[user] = {name.lower(): (name, "[redacted:00000000]") for name in config.headers[user]}
        given[user].setdefault("x-user", ("X-User", None))
    for user, headers in given.items():
        for name, value in headers.values():
            if (name, value) != ("X-User", user):
                line = f"{name}:" if value is None else f"{name}: {value}"
                marked = _with_markers(line, names, (user, name), f"{user}'s header {line}")
                yield f"header {quote(user)} {names.word(marked)}"


def _with_markers(text: str, names: ScriptNames, label: tuple[str, ...], place: str) -> str:
    """In place of the credentials that were redacted."""
    first, *rest = FINGERPRINT.split(text)
    for number, following in enumerate(rest, 1):
        nth = str(number) if len(rest) > 1 else ""
        meaning = f"what stands for {f'number {nth} of the ' if nth else ''}... in {FINGERPRINT.sub('...', place)}"
        first += f"{names.from_environment(('SECRET', *label, nth), meaning)}{following}"
    return first
