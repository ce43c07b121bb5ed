"""Scans the market and its fixed twin as a user would. `make scans` runs this, and ARGS says how many times.

With `traffic` after that, the scans have no document and no users, only a recording of the market's own tests.
"""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx2
import yaml

from gauntlet.scanner.harm import matches
from tests.market import suite
from tests.market.bugs import BUGS
from tests.support.recording import credentials_in, files_with, recording

ROOT = Path(__file__).parents[2]
USERS, PASSWORD = ("alice", "bob", "carol"), "a-long-password"


@dataclass
class Outcome:
    result: dict
    # The reads of older things that gave something else afterwards.
    harmed: list[str]
    # Of `gauntlet run` for each finding's plan, on a new buggy market and on a new twin.
    reruns: dict[str, list[int]]

    @property
    def found(self):
        """A torn read is the fault of the read, and any other finding that of its first operation."""
        findings = self.result["findings"]
        return {bug.name for one in findings for bug in _bugs_behind(one, -1 if one["anomaly"] == "wrong_read" else 0)}

    @property
    def unexplained(self):
        findings = self.result["findings"]
        return [one["summary"] for one in findings if not (_bugs_behind(one, 0) or _bugs_behind(one, -1))]


def _bugs_behind(finding, index):
    kind, operation = "ownership" if finding["anomaly"].startswith("foreign") else "race", finding["operations"][index]
    return [bug for bug in BUGS if bug.kind == kind and any(matches(one, operation) for one in bug.operations)]


@contextlib.contextmanager
def market(folder, fixed, users=USERS):
    """A client for a new market, in which those users have signed up."""
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory(dir=folder) as own:
        # Given a descriptor, uvicorn does not set this, and each answer would wait 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        flags = ["--fd", str(listener.fileno()), "--db", f"{own}/market.sqlite3", *["--fixed"] * fixed]
        command, url = (
            [sys.executable, "-m", "tests.market.app", *flags],
            "http://{}:{}".format(*listener.getsockname()),
        )
        with subprocess.Popen(command, cwd=ROOT, pass_fds=[listener.fileno()]) as process:
            try:
                with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
                    client.get("/products")
                    for user in users:
                        client.post("/auth/register", json=_credentials(user) | {"name": user}).raise_for_status()
                    yield client
            finally:
                process.kill()


def _credentials(user):
    return {"email": f"{user}@example.invalid", "password": PASSWORD}


def log_in(client, user):
    token = client.post("/auth/login", json=_credentials(user)).raise_for_status().json()["access_token"]
    return {"Authorization": f"Bearer {token}"}


def write_config(project):
    def login(user):
        request = {"method": "POST", "path": "/auth/login", "body": _credentials(user)}
        session = {"extract": {"token": "access_token"}, "session_headers": {"Authorization": "Bearer {token}"}}
        return [{"user": user, "request": request, "require": 200} | session]

    (project / ".gauntlet").mkdir(exist_ok=True)
    (project / ".gauntlet/config.yaml").write_text(
        yaml.safe_dump({"logins": {each: login(each) for each in USERS[:2]}})
    )


def _older_things(client):
    """Makes one of each kind for each user, and gives the reads that show them."""
    reads = [("carol", "/wallet"), ("carol", "/orders")]
    for user in USERS:
        headers = log_in(client, user) | {"Idempotency-Key": f"older-{user}"}

        def post(path, headers=headers, **body):
            return client.post(path, json=body, headers=headers).raise_for_status().json()

        place = {"recipient": user, "street": "1 High Street", "city": "Leeds", "postcode": "LS1", "is_default": True}
        address = post("/addresses", **place)["id"]
        product = post("/me/listings", title=f"{user}'s lamp", price_cents=500, stock=3)["id"]
        code = post("/coupons", code=f"{user.upper()}10", percent_off=10)["code"]
        post("/wallet/top-ups", amount_cents=700)
        paths = ["/me", f"/addresses/{address}", f"/products/{product}", f"/coupons/{code}"]
        if product > 1:
            post("/cart/items", product_id=1, quantity=1)
            paths.append(f"/orders/{post('/checkout', address_id=address)['orders'][0]['id']}")
        reads += [(user, path) for path in paths]
    return reads


def _read(client, reads):
    sessions = {user: log_in(client, user) for user in USERS}
    return {f"{user}: {path}": client.get(path, headers=sessions[user]).text for user, path in reads}


def run_gauntlet(project, client, *words):
    command = [sys.executable, "-m", "gauntlet", *words, "--url", str(client.base_url)]
    return subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=400)


def try_scan(project, fixed, *flags):
    write_config(project)
    with market(project, fixed) as client:
        before = _read(client, reads := _older_things(client))
        done = run_gauntlet(project, client, "scan", "--json", *flags)
        assert done.stdout, done.stderr
        result, after = json.loads(done.stdout), _read(client, reads)
    return Outcome(result, [name for name in before if before[name] != after[name]], _reruns(project, result, USERS))


def try_traffic(project, fixed, *flags):
    """What is `harmed` here is each file that has a recorded credential."""
    with tempfile.TemporaryDirectory() as folder:
        har = Path(folder) / "tests.har"
        with market(folder, fixed, ()) as client, recording(client.base_url, har) as url:
            suite.run(url)
        with market(folder, fixed, ()) as client:
            done = run_gauntlet(
                project, client, "scan", "--json", "--har", har, "--html=a.html", "--junit=a.xml", *flags
            )
        assert done.stdout, done.stderr
        (project / "printed").write_text(done.stdout + done.stderr)
        result, leaks = json.loads(done.stdout), files_with({suite.PASSWORD, *credentials_in(har)}, project)
    return Outcome(result, leaks, _reruns(project, result, ()))


def _reruns(project, result, users):
    reruns = {each["plan_file"]: [] for each in result["findings"]}
    for is_fixed in (False, True) if reruns else ():
        with market(project, is_fixed, users) as client:
            for plan, statuses in reruns.items():
                statuses.append(run_gauntlet(project, client, "run", plan).returncode)
    return reruns


def _try_and_tell(fixed, source):
    with tempfile.TemporaryDirectory() as folder:
        outcome = (try_traffic if source == "traffic" else try_scan)(Path(folder), fixed)
    bugs = {each.name for each in BUGS}
    result, missed = outcome.result, sorted(bugs - outcome.found)
    problems = [*outcome.unexplained, *(f"changed: {each}" for each in outcome.harmed)]
    problems += [f"{plan} exits with {got}" for plan, got in outcome.reruns.items() if got != [1, 0]]
    is_enough = result["verdict"] == "held" if fixed else len(outcome.found) >= 0.8 * len(bugs)
    score = "twin" if fixed else f"{len(outcome.found)} of {len(bugs)}, without {', '.join(missed)}"
    print(f"{score}: {result['summary']} ({result['seconds']} s)", *problems, sep="\n  ", flush=True)
    return is_enough and not problems


def main(runs=5, source="document"):
    with ThreadPoolExecutor(2) as pool:
        return int(not all(list(pool.map(lambda fixed: _try_and_tell(fixed, source), (False, True) * int(runs)))))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
