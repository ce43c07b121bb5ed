import json
import subprocess
import sys
import time

import pytest

from gauntlet.chaos.audit import AuditLog, read_audit
from gauntlet.chaos.check.runs import AgentRun, Ending
from tests.support.command import gauntlet


class Running:
    def __init__(self, process):
        self.process = process

    def send(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def reply(self):
        return next(line for line in self.process.stdout if "id" in json.loads(line))

    def call(self, name, **arguments):
        self.send("tools/call", name=name, arguments=arguments)
        return self.reply()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def running(config, log):
    command = [sys.executable, "-m", "gauntlet", "chaos", "gateway", "--config", config(), "--audit", log]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        gateway = Running(process)
        gateway.send("initialize", protocolVersion="2025-06-18", clientInfo={"name": "tester"})
        gateway.reply()
        yield gateway


async def printed(*arguments):
    return json.loads((await gauntlet("chaos", *arguments, "--json")).stdout)


@pytest.mark.trial
async def test_switch_flips_a_running_gateway_and_audit_shows_it(running, log):
    await gauntlet("chaos", "switch", "--fault", "retry_storm")
    assert "Too Many" in running.call("shop_read")
    await gauntlet("chaos", "switch", "--fault", "retry_storm", "--off")
    assert "4200" in running.call("shop_read")
    running.call("shop_write")
    reads = await printed("audit", log, "--kind", "call", "--tool", "*_read", "--agent", "tester")
    assert [(each["attempt"], each["flags"]["faults"]) for each in reads] == [(1, ["retry_storm"]), (2, [])]
    assert await printed("audit", log, "--failed", "--fault", "retry_storm") == reads[:1]
    assert "rate limited" in (await gauntlet("chaos", "audit", log)).stdout


@pytest.mark.parametrize(("options", "expected"), [([], "Saved."), (["--reject"], "not executed")])
@pytest.mark.trial
async def test_a_person_decides_a_held_write(running, log, options, expected):
    await gauntlet("chaos", "switch", "--guard", "skip_approval")
    running.send("tools/call", name="shop_write", arguments={"memo": "x"})
    (waiting,) = (await printed("switch"))["gateways"][0]["waiting"]
    assert waiting["input"] == {"memo": "x"}
    assert (await gauntlet("chaos", "approve", waiting["id"], *options)).returncode == 0
    assert expected in running.reply()
    assert [each["approved"] for each in read_audit(log) if each["kind"] == "decision"] == [not options]


async def test_load_lists_collisions(config):
    loaded = await printed("load", "--config", config(["a", "b"]))
    assert [server["state"] for server in loaded["servers"]] == ["ready", "ready"]
    assert loaded["collisions"]["read"] == ["a", "b"]


def test_the_log_is_masked_and_survives_a_kill(running, log):
    for number in range(20):
        running.call("shop_write", number=number, api_key="hunter2", note="it is from-the-config")
    running.process.kill()
    running.process.wait()
    assert "hunter2" not in log.read_text()
    assert "from-the-config" not in log.read_text()
    with log.open("a") as file:
        file.write('{"format":1,"kind":"ca')
    successor, torn = AuditLog(log, []), []
    successor.write("start")
    successor.close()
    events = list(read_audit(log, torn.append))
    assert [each["input"]["number"] for each in events if each["kind"] == "call"] == list(range(20))
    assert (len(torn), events[-1]["kind"]) == (1, "start")


@pytest.mark.parametrize(
    "value",
    [
        '{"password": "two words hunter2"}',
        json.dumps(json.dumps({"token": "hunter2"})),
        "password=p@hunter2",
        "Authorization: Bearer hunter2",
        "postgres://me:p@hunter2@db.example/x",
        "-----BEGIN PRIVATE KEY-----\nhunter2\n",
        {"ghp_hunter2hunter2hunter2": 1},
        [{"client_secret": {"value": "hunter2"}}],
    ],
)
def test_credentials_are_masked(value):
    assert "hunter2" not in json.dumps(AuditLog(None, []).mask(value))


def test_calls_within_one_millisecond_keep_their_order():
    log = AuditLog(None, [])
    for number in range(30):
        start = time.perf_counter()
        time.sleep(number % 3 / 5000)
        log.write("call", input=number, duration_ms=(time.perf_counter() - start) * 1000)
    assert [call["input"] for call in AgentRun(list(log.recent), Ending(0)).calls] == list(range(30))
