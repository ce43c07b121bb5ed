"""A private PostgreSQL on a free loopback port. GAUNTLET_TEST_POSTGRESQL names the folder of another version."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

TOOLS = Path(__file__).parents[2] / ".tools"
# Neither server runs as root.
_AS = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda folder: int(folder.parent.name))[::-1]
    folders = [os.environ.get("GAUNTLET_TEST_POSTGRESQL"), TOOLS / "postgresql/bin", *debian, os.environ["PATH"]]
    found = shutil.which("initdb", path=os.pathsep.join(str(folder) for folder in folders if folder))
    return found and Path(found).resolve().parent


def sql(url, script, *values):
    """Gives the rows of its last statement, if that has any."""
    with psycopg.connect(url, autocommit=True) as connection, connection.execute(script, values or None) as cursor:
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else None


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def _folder():
    with tempfile.TemporaryDirectory(prefix="gauntlet-pg-") as folder:
        if _AS:
            os.chown(folder, _AS["user"], _AS["group"])
        yield Path(folder)


@contextlib.contextmanager
def _serving(command, folder, url, stop):
    with (folder / "log").open("wb") as log, subprocess.Popen(command, cwd=folder, stderr=log, **_AS) as server:
        try:
            for _ in range(600):
                with contextlib.suppress(psycopg.OperationalError):
                    sql(url, "SELECT 1")
                    break
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.05)
            yield server
        finally:
            server.send_signal(stop)


class Cluster(contextlib.ExitStack):
    def __enter__(self):
        self.folder, self.port, self._names = self.enter_context(_folder()), _free_port(), itertools.count()
        data = self.folder / "data"
        initdb = [programs() / "initdb", "-D", data, "-U", "app", "-A", "trust", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run(initdb, check=True, capture_output=True, cwd=self.folder, **_AS)
        rules = data / "pg_hba.conf"
        rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
        command = [programs() / "postgres", "-D", data, "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        command += ["-c", "fsync=off", "-c", "password_encryption=scram-sha-256"]
        self.server = self.enter_context(_serving(command, self.folder, self.url("postgres"), signal.SIGQUIT))
        return self

    def url(self, database, user="app"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        sql(self.url("postgres"), f"CREATE DATABASE {(name := f'db{next(self._names)}')}")
        return self.url(name)

    def new_role(self, url, grants=""):
        """Gives the same database's URL for a role with those rights, in which {0} stands for its name."""
        name = f"role{next(self._names)}"
        sql(url, f"CREATE ROLE {name} LOGIN; {grants.format(name)}")
        return url.replace("//app@", f"//{name}@")


def dump(url, *flags):
    """Leaves out the order of rows, where sequences stand, and the key that each dump makes up."""
    text = subprocess.run([programs() / "pg_dump", *flags, url], check=True, capture_output=True, text=True).stdout
    return sorted(
        line
        for line in text.split("\n")
        if not line.startswith(("SELECT pg_catalog.setval", "\\restrict", "\\unrestrict"))
    )


@contextlib.contextmanager
def pgbouncer(url, program):
    """Yields the same database's URL through a pooler in transaction mode."""
    port, place = _free_port(), url.partition("@")[2].partition("/")[0]
    with _folder() as folder:
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={place.partition(':')[2]} user=app\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\n"
        )
        pooled = url.replace(place, f"127.0.0.1:{port}")
        # The user that it runs as may have no way into the folder that it is in.
        with _serving([shutil.copy(program, folder), "pgbouncer.ini"], folder, pooled, signal.SIGKILL):
            yield pooled
