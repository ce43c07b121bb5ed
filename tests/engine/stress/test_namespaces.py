"""Dask with the scheduler, each worker and the service on a host of its own, as far as the network can tell."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.engine.stress import namespaces

pytestmark = [pytest.mark.trial, pytest.mark.xdist_group("namespaces")]
# With its first process, everything in it ends.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
PROBE = "ip link add bridge0 type bridge && ip link add one type veth peer name two"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    has_tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    if not has_tools or subprocess.run([*ISOLATED, "sh", "-c", PROBE], capture_output=True).returncode:
        pytest.skip("network namespaces cannot be made here")
    (project := tmp_path_factory.mktemp("project")).joinpath(".gauntlet").mkdir()
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[3]), "TMPDIR": str(project)}
    command = [*ISOLATED, sys.executable, "-m", namespaces.__name__]
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def test_the_merged_counts_are_the_servers(outcomes):
    result, (*loaded, cleanup) = outcomes["whole"]["result"], outcomes["whole"]["seen"]
    assert result["verdict"] == "held", result["summary"]
    assert sorted(path for *_, path in loaded) == sorted(f"/whole/{number}" for number in range(1001))
    assert Counter(sender for sender, *_ in loaded) == dict(zip(namespaces.WORKERS, (501, 500), strict=True))
    assert (result["stress"][0]["requests"], result["stress"][0]["statuses"]) == (1001, {"200": 901, "404": 100})
    assert cleanup == ["10.77.0.1", "DELETE", "/whole/all"]


def test_a_killed_worker_is_inconclusive_and_nothing_is_sent_twice(outcomes):
    killed = outcomes["killed"]
    assert (killed["result"]["verdict"], killed["has_stopped"]) == ("inconclusive", True)
    assert "Dask worker" in killed["result"]["summary"]
    paths = Counter(path for *_, path in killed["seen"])
    assert (set(paths.values()), len(paths) > 40, "/killed/all" in paths) == ({1}, True, True)
    # The load has ended by the time of the cleanup, or it could leave behind what that removed.
    assert killed["seen"][-1][1:] == ["DELETE", "/killed/all"]
