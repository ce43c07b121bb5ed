"""`include`, `file` and `for_each`, and how they come through the command line, MCP and exports."""

import json
import os

import pytest
import yaml

from gauntlet import InputError, execute_plans
from gauntlet.plan.config import Config, Limits
from tests.support.mcp_client import Refused, in_memory
from tests.support.plans import load_programs, plan, step

LAST = [{"step": "last", "expected": 200}]
END = step(path="/tasks", id="last")


@pytest.fixture
def load(project):
    def loaded(files, path="plans", config=None):
        for name, content in files.items():
            (project / name).parent.mkdir(exist_ok=True, parents=True)
            (project / name).write_bytes(
                content if isinstance(content, bytes) else yaml.safe_dump(content, sort_keys=False).encode()
            )
        return [each.plan.as_written() for each in load_programs(project / path, config or Config(), project)]

    return loaded


def including(*names):
    return plan(*({"include": name} for name in names), END, assertions=LAST)


def test_files_are_inlined_and_are_no_plans_themselves(load):
    lane = {"race": [{"copies": 2, "steps": [{"include": "parts/upload.yaml"}]}]}
    files = {
        "plans/a.yaml": plan({"include": "common/two.yaml"}, lane, END, assertions=LAST),
        "common/two.yaml": {"name": "two", "steps": [step(path="/1"), step(path="/2")]},
        "plans/parts/upload.yaml": [step("PUT", file="data.json")],
        "plans/parts/data.json": b"\xff\x00",
    }

    (written,) = load(files)

    upload = step("PUT", base64="/wA=", headers={"Content-Type": "application/json"})
    assert written["steps"] == [step(path="/1"), step(path="/2"), {"race": [{"copies": 2, "steps": [upload]}]}, END]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"b.yaml": [step(), step(path="/{typo}")]}, r"b.yaml:8: steps\[1\].request.path: {typo}"),
        (
            {"b.yaml": [step(), {"include": "c.yaml"}], "c.yaml": [{"include": "b.yaml"}]},
            "c.yaml:1: .*b.yaml includes c.yaml includes b.yaml",
        ),
        ({"b.yaml": [{"include": "../outside.yaml"}]}, "b.yaml:1: .*outside the project"),
        ({"b.yaml": [{"include": "link.yaml"}]}, "b.yaml:1: .*outside the project"),
        ({"b.yaml": [step(file="link.yaml")]}, "b.yaml:5: .*outside the project"),
        ({"b.yaml": [step(file="pipe")]}, "there is no file"),
        ({"b.yaml": [step(file="a\0")]}, "not a usable path"),
        ({"b.yaml": plan(step())}, "must hold a list of steps"),
        (
            {"b.yaml": [step(file="big"), step(file="big")], "big": bytes(600)},
            r"b.yaml:10: .*1,000 bytes \(limits.max_file_bytes",
        ),
        (
            {"b.yaml": [{"include": "c.yaml"}] * 40, "c.yaml": [{"include": "d.yaml"}] * 40, "d.yaml": [step()]},
            "1,000 includes",
        ),
    ],
)
def test_a_bad_part_is_refused_with_its_file_and_line(load, project, files, cause):
    (project.parent / "outside.yaml").write_text(json.dumps([step()]))
    (project / "link.yaml").symlink_to(project.parent / "outside.yaml")
    os.mkfifo(project / "pipe")

    with pytest.raises(InputError, match=cause):
        load({"a.yaml": including("b.yaml")} | files, "a.yaml", Config(limits=Limits(max_file_bytes=1000)))


def test_a_number_that_an_include_shifts_is_refused(load):
    with pytest.raises(InputError, match="shifts the steps' numbers"):
        load({"a.yaml": plan({"include": "b.yaml"}, END), "b.yaml": [step(), step()]}, "a.yaml")


def test_too_many_combinations_are_refused(load):
    with pytest.raises(InputError, match=r"a.yaml:\d+: for_each: .*limit of 1,000"):
        load({"a.yaml": plan(END, for_each={name: list(range(100)) for name in "abcdefgh"})}, "a.yaml")


async def test_for_each_gives_a_plan_for_each_combination(project, twin, execute):
    written = plan(step(path="/{path}", user="{who}"), for_each={"who": ["alice", "bob"], "path": ["tasks", "nothing"]})

    results = await execute_plans(twin, [written])

    assert [(each.plan_name, each.steps[0]["user"], each.verdict) for each in results] == [
        (f"test[who={who}, path={path}]", who, verdict)
        for who in ("alice", "bob")
        for path, verdict in (("tasks", "held"), ("nothing", "violated"))
    ]
    with pytest.raises(InputError, match="Use execute_plans"):
        await execute(twin, written)


@pytest.mark.parametrize(
    "reading", [{"include": "b.yaml"}, step(file="b.yaml"), step(multipart={"a": {"file": "b.yaml"}})]
)
async def test_no_tool_reads_a_file(project, twin, reading):
    (project / "b.yaml").write_text(json.dumps([step()]))
    written = plan(reading, END, assertions=LAST)
    async with in_memory(project) as host:
        for call in (
            host.execute_plan(url=twin, plan=json.dumps(written)),
            host.execute_plans(url=twin, plans=[written]),
        ):
            with pytest.raises(Refused, match="reads a local file"):
                await call
