"""Fills the templates. Every value is escaped, and loses its control characters and configured credentials."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gauntlet.engine.summary import count_of, describe
from gauntlet.plan.config import Config
from gauntlet.reports.html.charts import duration
from gauntlet.reports.html.excerpts import contrast, in_full
from gauntlet.trace import credentials

_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORTEST_ECHO = 8


def render(template: str, config: Config, **values: Any) -> str:
    secrets = _secrets_of(config)

    def as_text(value: Any) -> Any:
        if isinstance(value, Markup) or not isinstance(value, str):
            return value
        for secret in secrets:
            value = value.replace(secret, "[redacted]")
        return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), value)

    environment = Environment(
        loader=PackageLoader("gauntlet.reports.html"),
        autoescape=True,
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {each.__name__: each for each in (count_of, describe, duration, contrast, in_full)}
    return environment.get_template(template).render(values)


def _secrets_of(config: Config) -> list[str]:
    """Traces are stored redacted, but a finding's own words are not."""
    found = set(config.credentials)

    def note(secret: str) -> str:
        found.add(secret)
        return secret

    for headers in config.users.values():
        for name, value in headers.items():
            if credentials.is_secret_name(name):
                credentials.in_header(name, value, note)
    return sorted((each for each in found if len(each) >= _SHORTEST_ECHO), key=len, reverse=True)
