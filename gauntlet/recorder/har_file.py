"""A HAR file with one entry to a line, which is whole after every write."""

import contextlib
import os
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import orjson

from gauntlet.errors import GauntletError, InputError

_CLOSING = b"]}}\n"


class HarFile:
    def __init__(self, path: Path, overwrite: bool) -> None:
        self._path = path
        self._end = 0
        self._separator = b""
        try:
            self._create(overwrite)
        except FileExistsError:
            raise InputError(f"{path} exists. Choose another file with --out, or add --overwrite.") from None
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from None

    def add(self, entry: dict[str, Any]) -> None:
        try:
            self._append(self._separator + orjson.dumps(entry) + b"\n")
        except OSError as error:
            # The closing line goes back into space that the file already has.
            with contextlib.suppress(OSError):
                self._file.truncate(self._end + len(_CLOSING))
                self._append(b"")
            raise GauntletError(
                f"{self._path} cannot be written: {error.strerror}. Recording has stopped; earlier requests are kept."
            ) from None
        self._separator = b","

    def close(self) -> None:
        self._file.close()

    def _create(self, overwrite: bool) -> None:
        if self._path.exists() and not self._path.is_file():
            raise InputError(f"{self._path} is not a regular file. Give --out a name such as traffic.har.")
        creator = orjson.dumps({"name": "gauntlet", "version": metadata.version("gauntlet-mcp")})
        made, final = self._path, Path(os.path.realpath(self._path))
        if overwrite:  # the old file stays until the new one has been written to
            descriptor, name = tempfile.mkstemp(dir=final.parent, prefix=".gauntlet-")
            made = Path(name)
        else:
            descriptor = os.open(made, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self._file = os.fdopen(descriptor, "wb", buffering=0)
        try:
            self._append(b'{"log":{"version":"1.2","creator":%b,"entries":[\n' % creator)
            if overwrite:
                made.replace(final)
        except OSError:
            self.close()
            made.unlink()
            raise

    def _append(self, line: bytes) -> None:
        self._file.seek(self._end)
        rest = memoryview(line + _CLOSING)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._end += len(line)
