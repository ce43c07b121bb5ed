"""Reads a database's URL, in the forms in which frameworks have it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from gauntlet.errors import InputError

_EXAMPLES = "Write it like postgresql://user:password@127.0.0.1:5432/app or sqlite:///dev.db."
_SCHEME = re.compile(r"(?:jdbc:)?([A-Za-z][A-Za-z0-9]+)(?:\+\w+)?:(.*)", re.DOTALL)
_POSTGRESQL = ("postgres", "postgresql", "postgis", "pgsql", "ecto")
_SQLITE = ("sqlite", "sqlite3", "file")
# A password that was not escaped may have any character, so it ends at the last @ before a host.
_SERVER = re.compile(
    r"//(?:(?P<user>[^:/?]*)(?::(?P<password>.*?))?@)??(?P<hosts>(?:[\w.%,-]|\[[\w:.]+\]|:\d+)*)"
    r"(?:/(?P<database>[^?@]*))?(?:\?(?P<query>\w+=.*)?)?",
    re.DOTALL,
)
_HOST = re.compile(r"(\[.*\]|[^:]*)(?::(\d+))?")
# A URL's other parameters are its framework's, such as Prisma's `schema`.
_TLS = ("sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslcrl")
_SOCKET_FOLDERS = ("/run/postgresql", "/var/run/postgresql", "/tmp")
_PORT = 5432


@dataclass(frozen=True, slots=True)
class SqliteFile:
    path: Path

    @property
    def name(self) -> str:
        return f"the SQLite file {self.path}"


@dataclass(frozen=True, slots=True)
class PostgresServer:
    # Each host with its port. A host that starts with a slash is the folder of a socket.
    hosts: list[tuple[str, int]]
    database: str | None
    user: str | None
    password: str | None = field(repr=False)
    tls: dict[str, str] = field(repr=False)

    @property
    def name(self) -> str:
        host, port = self.hosts[0]
        return f"the PostgreSQL database {self.database or self.user or 'of this user'} at {host}:{port}"


Address = SqliteFile | PostgresServer


def parse(url: str, folder: Path) -> Address:
    """A relative path starts at `folder`. No error repeats the URL, which may have a password."""
    url = url.strip().strip("\"'")
    if not url:
        raise InputError(f"The database's URL is empty. If it comes from a variable, set that. {_EXAMPLES}")
    if (found := _SCHEME.fullmatch(url)) is None or ("@" in url and "://" not in url and found[1] not in _SQLITE):
        if "=" in url or "@" in url:
            raise InputError(f"The database's URL does not start with postgresql:// or sqlite://. {_EXAMPLES}")
        return _file([url], folder)
    scheme, rest = found[1].lower(), found[2]
    if scheme in _POSTGRESQL:
        return _server(rest)
    if scheme not in _SQLITE:
        raise InputError(f"Gauntlet works with PostgreSQL and SQLite, and not with {scheme}. {_EXAMPLES}")
    path = unquote(rest.partition("?")[0])
    if scheme == "file":
        # Prisma counts from the folder of its schema.
        return _file([path.removeprefix("//"), f"prisma/{path}"], folder)
    path = path.removeprefix("//")
    # Three slashes start a relative path for some frameworks, and an absolute one for others.
    return _file([path.removeprefix("/"), path] if rest.startswith("//") else [path], folder)


def _file(paths: list[str], folder: Path) -> SqliteFile:
    if paths[0] in ("", ":memory:"):
        raise InputError("A database in memory cannot be reached from outside. Let the service use a file.")
    candidates = [folder / Path(path).expanduser() for path in paths]
    if (found := next((path for path in candidates if path.is_file()), None)) is None:
        raise InputError(
            f"There is no database file {candidates[0]}. Give the file that the running service uses: "
            "sqlite:///relative/path, or sqlite:////absolute/path."
        )
    return SqliteFile(found.resolve())


def _server(rest: str) -> PostgresServer:
    if (found := _SERVER.fullmatch(rest)) is None:
        raise InputError(f"The database's URL cannot be read. {_EXAMPLES}")
    query = dict(parse_qsl(found["query"] or ""))
    user, password, database = (unquote(found[part] or "") or None for part in ("user", "password", "database"))
    hosts = [_host(host, query.get("port")) for host in (query.get("host") or unquote(found["hosts"])).split(",")]
    if query.get("host") and (port := found["hosts"].rpartition(":")[2]).isdecimal() and "port" not in query:
        hosts = [(host, int(port)) for host, _ in hosts]
    tls = {name: query[name] for name in _TLS if name in query}
    if mode := {"true": "require", "false": "disable"}.get(query.get("ssl", ""), query.get("ssl")):
        tls.setdefault("sslmode", mode)
    return PostgresServer(
        hosts, query.get("dbname", database), query.get("user", user), query.get("password", password), tls
    )


def _host(text: str, port: str | None) -> tuple[str, int]:
    found = _HOST.fullmatch(text)
    number = (found and found[2]) or port or str(_PORT)
    if found is None or not (number.isdecimal() and 0 < int(number) < 65536):
        raise InputError(f"The database's URL has no usable host and port. {_EXAMPLES}")
    sockets = (folder for folder in _SOCKET_FOLDERS if Path(folder, f".s.PGSQL.{number}").exists())
    return found[1].strip("[]") or next(sockets, "localhost"), int(number)
