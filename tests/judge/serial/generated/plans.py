"""The plan that an example sends to its service."""

from tests.judge.serial.generated.states import kind_of
from tests.support.plans import step

ELSEWHERE = "elsewhere"


def plan_for(example, names):
    key, opening = _opening(example, names)
    read = step("GET", f"/things/{ELSEWHERE if example.flaw == 'reads_elsewhere' else key}")
    steps = [*opening, *[read] * example.reads_before, {"race": [*_writers(example, key), *[read] * example.reader]}]
    if example.waits:
        steps.append({"wait_ms": example.background_ms * 1.5 + 20})
    if example.reads_after:
        steps.append(read | {"require": 200} if example.requires_read else read)
    return {"name": "generated", "rounds": example.rounds, "steps": steps, "assertions": [{"kind": "serializable"}]}


def _opening(example, names):
    match example.freshness:
        case "unique":
            return "{$unique}", [step("PUT", "/things/{$unique}", require=201)]
        case "reset":
            return "main", [step("PUT", "/things/main", require=201)]
        case "shared":
            return "main", []
    return "{thing}", [step("POST", "/things", require=201, extract={"thing": names["key"]})]


def _writers(example, key):
    def writer(lane):
        argument, user = kind_of(example).argument(lane), ("alice", "bob", "carol")[lane]
        if example.guard != "graphql":
            return step("POST", f"/things/{key}/changes", user, body={"argument": argument}, timeout_s=2)
        body = {"query": "mutation { change }", "variables": {"key": key, "argument": argument}}
        return step("POST", "/graphql", user, body=body)

    if example.copies:
        return [writer(0) | {"copies": example.writers}]
    return [writer(lane) for lane in range(example.writers)]
