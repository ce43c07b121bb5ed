"""What `gauntlet record` adds to a request, and its memory over many requests.

One client posts a small JSON body on a kept connection, directly and through the recorder. The two take turns, and the
first round is dropped. The figure is the median, over the rounds, of the difference between the two medians.
"""

import contextlib
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

from loadtests.harness import HOST, Limit, NotMeasured, resident_kb, scaled, server

ROUNDS, REQUESTS_A_ROUND = 9, 500
MEMORY_REQUESTS = 100_000
# About 10 bytes a request, which is less than any object that could be kept.
FLAT_KB = 1_000
TIMEOUT_SECONDS = 30

_BODY = b'{"title": "Write the report", "state": "open"}'
_REQUEST = (
    b"POST /tasks/%d/notes HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nUser-Agent: loadtests\r\nAccept: */*\r\n"
    b"Accept-Encoding: gzip, deflate\r\nAuthorization: Bearer token\r\nContent-Type: application/json\r\n"
    b"Content-Length: %d\r\n\r\n%b"
)


def measure() -> Iterator[Limit]:
    with server("slow", "0") as direct, tempfile.TemporaryDirectory() as folder:
        out, each, count = Path(folder, "traffic.har"), scaled(REQUESTS_A_ROUND), scaled(MEMORY_REQUESTS)
        with _recorder(direct, out) as (pid, port):
            rounds = [(_median_us(direct, each), _median_us(port, each)) for _ in range(ROUNDS + 1)][1:]
            before = resident_kb(pid)
            _median_us(port, count)
            after = resident_kb(pid)
        with out.open("rb") as lines:
            if (entries := sum(1 for _ in lines) - 2) != (sent := (ROUNDS + 1) * each + count):
                raise NotMeasured(f"{entries} of {sent} requests were recorded.")
    added = [through - plain for plain, through in rounds]
    name = f"Recorder's added time a request ({median(plain for plain, _ in rounds):,.0f} µs direct)"
    yield Limit(name, "µs", added, 300)
    name = f"Recorder's memory growth over {count:,} requests (from {before / 1024:.0f} MB)"
    yield Limit(name, "kB", [after - before], FLAT_KB)


@contextlib.contextmanager
def _recorder(service_port: int, out: Path) -> Iterator[tuple[int, int]]:
    """Its process id and its port."""
    command = [sys.executable, "-m", "gauntlet", "record", f"--url=http://{HOST}:{service_port}", f"--out={out}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            if not (line := process.stdout.readline()):
                raise NotMeasured("the recorder did not start.")
            yield process.pid, int(line.rpartition(b":")[2])
        finally:
            process.terminate()
            process.communicate()


def _median_us(port: int, count: int) -> float:
    times = []
    with socket.create_connection((HOST, port), TIMEOUT_SECONDS) as connection:
        for number in range(count):
            request, answer = _REQUEST % (number, port, len(_BODY), _BODY), b""
            start = perf_counter()
            connection.sendall(request)
            while not answer.endswith(b"}") and (piece := connection.recv(1 << 16)):
                answer += piece
            times.append((perf_counter() - start) * 1e6)
            if not answer.startswith(b"HTTP/1.1 200"):
                raise NotMeasured(f"the answer was {answer[:500]!r}.")
    return median(times)
