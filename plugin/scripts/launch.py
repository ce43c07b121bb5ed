"""Becomes `gauntlet serve`, after building its environment if this version of the plugin has none yet.

stdout carries the MCP protocol, so nothing here may write to it.
"""

import contextlib
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

PLUGIN = Path(__file__).absolute().parent.parent
BUILD_FILES = ("pyproject.toml", "README.md", "constraints.txt")
# These would bring the project's modules into the build, or send the install somewhere else.
HIDDEN_FROM_BUILD = {"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"}
LOG_LINES_SHOWN = 20


def read_sources() -> dict[Path, bytes]:
    package = [path for path in (PLUGIN / "gauntlet").rglob("*") if path.is_file()]
    paths = [path.relative_to(PLUGIN) for path in package] + [Path(name) for name in BUILD_FILES]
    return {path: (PLUGIN / path).read_bytes() for path in sorted(paths) if "__pycache__" not in path.parts}


def fingerprint(sources: dict[Path, bytes]) -> str:
    digest = hashlib.sha256()
    for path, content in sources.items():
        digest.update(b"%b\0%d\0%b" % (bytes(path), len(content), content))
    return digest.hexdigest()[:16]


def open_lock(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


class Environment:
    """One for each version of the sources, so that an update does not disturb a server that is running."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.python = folder / "venv" / "bin" / "python"
        self.marker = folder / "ready"
        self.log = folder.with_suffix(".log")
        self.use_lock = folder.with_suffix(".lock")

    def is_ready(self) -> bool:
        # The interpreter is a link, which dangles once its Python is uninstalled.
        return self.marker.exists() and self.python.exists()

    def claim(self) -> None:
        """Protects it from removal for as long as this process lives, across exec."""
        lock = open_lock(self.use_lock)
        fcntl.flock(lock, fcntl.LOCK_SH)
        os.set_inheritable(lock, True)

    def remove_if_unused(self) -> None:
        with contextlib.suppress(OSError), self.use_lock.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.marker.unlink(missing_ok=True)
            shutil.rmtree(self.folder)
            self.log.unlink(missing_ok=True)


def build_commands(environment: Environment) -> Iterator[list[str]]:
    python, venv = str(environment.python), str(environment.folder / "venv")
    # The project's own virtual environment may be the one that is active, and may not last.
    base = os.path.realpath(sys.executable)
    package = ["--constraint", "constraints.txt", "."]
    if uv := shutil.which("uv"):
        yield [uv, "venv", "--python", base, venv]
        yield [uv, "pip", "install", "--python", python, *package]
    else:
        yield [base, "-I", "-m", "venv", venv]
        yield [python, "-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-compile", *package]
    # Proves the install, and compiles just the modules that a start needs.
    yield [python, "-I", "-c", "import gauntlet.cli.main, gauntlet.server.app"]


def build(environment: Environment, sources: dict[Path, bytes]) -> None:
    lock = open_lock(environment.folder.parent / "build.lock")
    fcntl.flock(lock, fcntl.LOCK_EX)
    if environment.is_ready():
        return
    environment.log.write_text("")
    environment.marker.unlink(missing_ok=True)
    shutil.rmtree(environment.folder, ignore_errors=True)

    staging = environment.folder / "source"
    # The empty .gitignore stops the build backend from obeying one further up, such as in the home folder.
    for path, content in (sources | {Path(".gitignore"): b""}).items():
        (staging / path).parent.mkdir(parents=True, exist_ok=True)
        (staging / path).write_bytes(content)

    variables = {name: value for name, value in os.environ.items() if name not in HIDDEN_FROM_BUILD}
    for command in build_commands(environment):
        print("$", shlex.join(command), flush=True)
        # The installer shares the lock: should it outlive this process, the next build waits for it.
        if subprocess.run(command, cwd=staging, env=variables, pass_fds=[lock]).returncode:
            return
    shutil.rmtree(staging)
    environment.marker.touch()

    for folder in environment.folder.parent.iterdir():
        if folder.is_dir() and folder != environment.folder:
            Environment(folder).remove_if_unused()


def build_detached(environment: Environment, sources: dict[Path, bytes]) -> None:
    """Waits for a build that is outside our process tree, so that it finishes even if the host gives up on us."""
    finished, held_by_builder = os.pipe()
    if child := os.fork():
        os.close(held_by_builder)
        os.waitpid(child, 0)
        os.read(finished, 1)
        return
    try:
        os.setsid()
        if not os.fork():
            log = os.open(environment.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(log, 1)
            os.dup2(log, 2)
            build(environment, sources)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def main() -> None:
    data = os.environ.get("CLAUDE_PLUGIN_DATA")
    if not data:
        sys.exit("CLAUDE_PLUGIN_DATA is not set. Update Claude Code; under another host, run `gauntlet serve`.")
    sources = read_sources()
    environment = Environment(Path(data).absolute() / "environments" / fingerprint(sources))
    environment.folder.parent.mkdir(parents=True, exist_ok=True)
    environment.claim()

    if not environment.is_ready():
        print(
            f"Gauntlet is installing its environment (log: {environment.log}). "
            "If Claude Code stops waiting, the install carries on: reconnect with /mcp in a minute.",
            file=sys.stderr,
            flush=True,
        )
        build_detached(environment, sources)
    if not environment.is_ready():
        tail = "\n".join(environment.log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:])
        sys.exit(f"Gauntlet could not install its environment. The next start tries again.\n{tail}")

    # -I, since the working directory is the user's project, whose modules must not shadow ours.
    os.execv(environment.python, [str(environment.python), "-I", "-m", "gauntlet", "serve"])


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"Gauntlet could not start: {error}")
