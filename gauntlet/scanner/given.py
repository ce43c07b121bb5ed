"""The values under `scan.values` in the config. One that may be a secret goes into a plan only as a variable."""

from typing import Any
from urllib.parse import quote

from gauntlet.plan.config import Config, is_a_stand_in, scan_variable
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.problems import Location
from gauntlet.plan.selectors import MISSING
from gauntlet.plan.templates import names_in, whole_reference
from gauntlet.scanner.harm import matches
from gauntlet.scanner.harmless import is_harmless, is_prose
from gauntlet.scanner.lexicon import CHOICES, IDS, NAMES, TEXTS
from gauntlet.scanner.words import last_stem
from gauntlet.trace.credentials import in_value
from gauntlet.trace.forms import spellings_of

# A shorter value from the environment may be part of any other by chance.
_SHORTEST_PART = 4


class Given:
    def __init__(self, config: Config) -> None:
        """Adds its secrets to the config's credentials, so that they are redacted."""
        self._credentials, self._from_environment = config.credentials, list(config.credentials)
        values = self.all = self._with_variables(config.scan.values, ())
        self.by_operation = {key: each for key, each in values.items() if "/" in key and isinstance(each, dict)}
        self._by_name = {key: each for key, each in values.items() if key not in self.by_operation}

    def value(self, operation: str, name: str) -> Any:
        own = (each for key, each in self.by_operation.items() if name in each and matches(key, operation))
        return next(own, self._by_name).get(name, MISSING)

    @staticmethod
    def in_a_path(value: Any) -> str:
        """Escapes a value for a path, and leaves its variable as it is."""
        text = as_text(value)
        return text if is_a_stand_in(whole_reference(text) or "") else quote(text, errors="replace")

    def _with_variables(self, value: Any, location: Location) -> Any:
        if isinstance(value, dict):
            return {key: self._with_variables(item, (*location, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_variables(item, (*location, index)) for index, item in enumerate(value)]
        if self._may_be_shown(next(key for key in reversed(location) if isinstance(key, str)), value):
            return value
        self._credentials.extend(text for text in spellings_of(value) if text not in self._credentials)
        return f"{{{scan_variable(location)}}}"

    def _may_be_shown(self, name: str, value: Any) -> bool:
        if isinstance(value, str) and any(_has(value, secret) for secret in self._from_environment):
            return False
        # A template, such as {$unique} or one of the config's `vars`, is for the plan to fill in.
        if names_in(value):
            return True
        is_an_id = last_stem(name) in IDS and in_value(value, lambda _: "", name) == value
        is_a_phrase = isinstance(value, str) and is_prose(value) and last_stem(name) not in CHOICES | NAMES | TEXTS
        return is_an_id or (is_harmless(name, value) and not is_a_phrase)


def _has(text: str, secret: str) -> bool:
    return text == secret or (len(secret) >= _SHORTEST_PART and secret in text)


def hint(operation: str, names: list[str]) -> str:
    fields = ", ".join(f"{each}: VALUE" for each in names)
    return f"scan: {{values: {{'{operation}': {{{fields}}}}}}} in the config"
