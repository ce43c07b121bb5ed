"""`.gauntlet/config.yaml`: scope, users, logins, constants, TLS and limits."""

import base64
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PrivateAttr, model_validator

from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.plan.fields import Text, UserHeaders, UserName, VariableName
from gauntlet.plan.logins import compile_logins
from gauntlet.plan.model import PlainStep
from gauntlet.plan.problems import Location, Problem, Strict, refusal, validate
from gauntlet.plan.steps import names_set, requests_in
from gauntlet.plan.templates import REFERENCE, names_in

FOLDER = ".gauntlet"
WALKTHROUGHS = f"{FOLDER}/walkthroughs"
_FILE_NAMES = ("config.yaml", "config.yml")
_EXPANDED = ("users", "logins", "basic_auth", "vars", "scan", "database")
_ENVIRONMENT_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SHELL_DEFAULT = re.compile(r"\$\{\w+:?[-?=+]")
# The variables that a scan writes in the place of a secret: one from `scan.values`, or one that was recorded.
GIVEN, RECORDED_SECRET = "scan_value_", "recorded_secret"
_STAND_IN = re.compile(rf"{GIVEN}\w+|recorded_(password|token|secret)(_\w+)?")
_NO_PASSWORD = re.compile(r"[A-Za-z_ .:-]*|\S+@\S+\.\w+|(https?:)?/.*|.{,3}")
_LONGEST_LABEL = 50


class Limits(Strict):
    max_in_flight: int = Field(1_000, ge=1, description="Requests in flight at once, for one call.")
    max_requests: int = Field(1_000_000, ge=1, description="Requests sent by one call.")
    max_seconds: float = Field(300, gt=0, description="Time for one call. What is unfinished is cut short.")
    max_plan_bytes: int = Field(documents.MAX_BYTES, ge=1, description="Size of a plan.")
    max_file_bytes: int = Field(10 << 20, ge=1, description="Binary bodies in one plan, together.")
    max_plan_depth: int = Field(documents.MAX_DEPTH, ge=1, le=100, description="Nesting of a plan.")
    max_body_bytes: int = Field(2 << 20, ge=1, description="How much of a response is read, after decompression.")
    max_trace_bytes: int = Field(256 << 20, ge=1, description="Bodies and headers that one call may keep.")


class Tls(Strict):
    ca_file: str | None = Field(None, description="PEM file of authorities to trust, relative to the project.")
    client_cert: str | None = Field(None, description="PEM file with the client certificate.")
    client_key: str | None = Field(None, description="PEM file with its key, if that is a separate file.")
    verify: bool = Field(True, description="False accepts any server certificate.")


class Dask(Strict):
    scheduler: str = Field(description="The address of a running scheduler, such as tcp://127.0.0.1:8786.")


class Scan(Strict):
    values: dict[str, Any] = Field(
        {},
        repr=False,
        description="Values that a scan cannot guess: by a field's name, or by an operation and then the name. "
        "`${ENV}` is expanded.",
    )
    disposable: bool = Field(
        False, description="Nothing in the service matters, so a scan may refer to older things and change them."
    )
    public: list[Text] = Field([], description="Routes, or kinds of thing, that strangers are meant to use.")
    private: list[Text] = Field([], description="Routes, or kinds of thing, that are for their owner alone.")


class Database(Strict):
    url: Text = Field(
        repr=False, description="The service's database: postgresql://... or sqlite:///FILE. `${ENV}` is expanded."
    )
    exclusive: bool = Field(False, description="Nobody else uses this database, so Gauntlet may rewind it.")
    background: list[str] = Field([], description="Tables that others write to all the time. Gauntlet ignores them.")

    @model_validator(mode="before")
    @classmethod
    def _take_a_bare_url(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data


class Config(Strict):
    allow_hosts: list[str] = Field([], description="Hosts beyond loopback that you own: `host` or `host:port`.")
    users: UserHeaders = Field({}, repr=False, description="Headers for each user. `${ENV}` is expanded.")
    logins: dict[UserName, Annotated[list[PlainStep], Field(min_length=1)]] = Field(
        {}, repr=False, description="For each user, steps that run before their first request. `${ENV}` is expanded."
    )
    basic_auth: dict[UserName, Annotated[list[Text], Field(min_length=2, max_length=2)]] = Field(
        {}, repr=False, description="For each user, a name and a password. `${ENV}` is expanded."
    )
    vars: dict[VariableName, Any] = Field({}, repr=False, description="Constants for plans. `${ENV}` is expanded.")
    tls: Tls = Field(default_factory=Tls, description="Certificates for an https service.")
    dask: Dask | None = Field(None, description="A cluster over which stress blocks are spread.")
    scan: Scan = Field(default_factory=Scan, description="Help for `gauntlet scan`.")
    database: Database | None = Field(None, description="The service's database, for forced orders.")
    limits: Limits = Field(default_factory=Limits, description="Limits for one call.")

    _from_environment: list[str] = PrivateAttr(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _offer_scan_values(self) -> "Config":
        """Makes each a variable, so that a scan's plan need not spell it out."""
        self.vars = dict(_scan_variables(self.scan.values, ())) | self.vars
        return self

    @property
    def credentials(self) -> list[str]:
        """The values that came from the environment, a login's password, and those that a scan has added."""
        return self._from_environment

    @property
    def headers(self) -> dict[str, dict[str, str]]:
        """For every user that the config knows."""
        headers = {user: dict(self.users.get(user, {})) for user in (*self.users, *self.logins, *self.basic_auth)}
        for user, pair in self.basic_auth.items():
            own = {name: value for name, value in headers[user].items() if name.lower() != "authorization"}
            encoded = base64.b64encode(":".join(pair).encode(errors="surrogatepass")).decode()
            headers[user] = own | {"Authorization": f"Basic {encoded}"}
        return headers

    @property
    def login_variables(self) -> dict[str, list[str]]:
        written = self.logins.items()
        return {user: names_set([each.model_dump(exclude_unset=True) for each in steps]) for user, steps in written}


def is_a_stand_in(variable: str) -> bool:
    """Tells whether a scan writes that variable in the place of a secret."""
    return _STAND_IN.fullmatch(variable) is not None


def scan_variable(location: Location) -> str:
    """Names the variable for a place under `scan.values`. A checksum keeps apart places that would be spelt alike."""
    label = re.sub(r"\W+", "_", "_".join(map(str, location)), flags=re.ASCII).strip("_")[-_LONGEST_LABEL:]
    return GIVEN + (label if (label,) == location else f"{label}_{zlib.crc32(ascii(location).encode()):08x}")


def _scan_variables(value: Any, location: Location) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _scan_variables(item, (*location, key))
    else:
        yield scan_variable(location), value


def load_config(project: Path, variables: dict[str, Any] | None = None) -> Config:
    """`variables` override its `vars`."""
    folder = project / FOLDER
    paths = [path for path in folder.glob("*") if path.name.lower() in _FILE_NAMES]
    if len(paths) > 1:
        raise InputError(f"{folder} has more than one config file. Keep config.yaml.")
    found = documents.read(paths[0]) if paths else []
    if not found:
        return Config(vars=variables or {})
    if len(found) > 1:
        raise documents.DocumentError(str(paths[0]), found[1].source.line(()), "a config is one document. Join them.")
    data, source = found[0].value, found[0].source
    secrets: list[str] = []
    problems: list[Problem] = []
    if isinstance(data, dict):
        if variables and isinstance(own := data.get("vars") or {}, dict):
            data["vars"] = {name: value for name, value in own.items() if name not in variables}
        data |= {key: _expand(data[key], (key,), secrets, problems) for key in _EXPANDED if key in data}
    if problems:
        raise refusal("The config", problems, source)
    config = validate(Config, data, "The config", source, echo=False)
    config.credentials.extend([*secrets, *_typed_passwords(config.logins)])
    config.vars |= variables or {}
    compile_logins(config.logins, config.vars, source)
    if user := next((user for user, (name, _) in config.basic_auth.items() if ":" in name), None):
        raise refusal("The config", [Problem(("basic_auth", user), "a name cannot have a colon in it.")], source)
    for name in ("ca_file", "client_cert", "client_key"):
        if file := getattr(config.tls, name):
            try:
                setattr(config.tls, name, str(project / Path(file).expanduser()))
            except (RuntimeError, ValueError):
                problem = Problem(("tls", name), "there is no such home folder. Write the whole path.")
                raise refusal("The config", [problem], source) from None
    return config


def _typed_passwords(logins: dict[str, list[PlainStep]]) -> Iterator[str]:
    """Finds what a login sends after its user's name, if that is no plain word and no field is named as a password."""
    for step in requests_in([step.model_dump(exclude_unset=True) for steps in logins.values() for step in steps]):
        fields = step["request"].get("body") or step["request"].get("form")
        if isinstance(fields, dict) and "query" not in fields and not any("pass" in name.lower() for name in fields):
            texts = [value for value in list(fields.values())[1:] if isinstance(value, str) and not names_in(value)]
            yield from (text for text in texts if not _NO_PASSWORD.fullmatch(text))


def _expand(value: Any, location: Location, secrets: list[str], problems: list[Problem]) -> Any:
    def look_up(reference: re.Match[str]) -> str:
        if not (found := os.environ.get(reference[1], "")):
            problems.append(Problem(location, f"${{{reference[1]}}} is not set. Export it before Gauntlet starts."))
        secrets.append(found)
        # A password that looks like a template is still a password.
        is_template = location[0] == "logins" and location[-1] not in ("expr", "when")
        return REFERENCE.sub(r"\1\\{\2}", found) if is_template else found

    if isinstance(value, dict):
        return {key: _expand(item, (*location, key), secrets, problems) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, (*location, index), secrets, problems) for index, item in enumerate(value)]
    if isinstance(value, str) and _SHELL_DEFAULT.search(value):
        problems.append(Problem(location, "${NAME:-default} is not supported. Write ${NAME}, and export it."))
    return _ENVIRONMENT_VARIABLE.sub(look_up, value) if isinstance(value, str) else value
