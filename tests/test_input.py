"""Plans, weapons and configs as people save them give the same result as clean ones, or say what is wrong."""

import json

import pytest
from aiohttp import web

from gauntlet.errors import InputError
from gauntlet.plan.config import Config, load_config
from gauntlet.weapons.loader import load_weapons
from tests.support.mcp_client import in_memory
from tests.support.plans import load_programs, plan, step

PLAN = """\
name: café
vars: {id: 7}
steps:
  - user: alice
    request:
      method: POST
      path: /tasks/{id}
      body: {task: "{id}", country: "no", due: "2026-01-02"}
assertions:
  - {step_index: 1, expected: 201}
"""
TEXTS = {
    "plan": PLAN,
    "weapon": "title: Café\ndescription: Spend one.\nblockers:\n  - Status: 409\n",
    "config": "users:\n  alice: {X-Team: blue}\nvars: {place: café}\n",
}
SENT = ("POST", "/tasks/7", {"task": 7, "country": "no", "due": "2026-01-02"})


@pytest.fixture(params=TEXTS)
def kind(request):
    return request.param


@pytest.fixture
def load(project, kind):
    def write_and_load(content, suffix=".yaml"):
        file = project / ".gauntlet" / f"{kind}{suffix}"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            if kind == "plan":
                return [program.plan for program in load_programs(file.parent, Config())]
            return load_config(project) if kind == "config" else load_weapons(project, ".gauntlet").choose(None)
        finally:
            file.unlink()

    return write_and_load


@pytest.fixture
def received():
    return []


@pytest.fixture
async def url(serve, received):
    async def handler(request):
        received.append((request.method, request.raw_path, await request.json()))
        return web.Response(status=201)

    return await serve(handler)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_from_windows(load, kind, encoding):
    assert load(TEXTS[kind].replace("\n", "\r\n").encode(encoding), ".YML") == load(TEXTS[kind])


def test_document_markers_change_nothing(load, kind):
    assert load(f"# mine\n---\n{TEXTS[kind]}...\n---\n") == load(TEXTS[kind])


def test_a_duplicate_key_is_refused_with_both_lines(load, kind):
    lines = TEXTS[kind].splitlines()
    with pytest.raises(InputError, match=rf"{kind}\.yaml:{len(lines) + 1}: .*twice, first on line 1"):
        load("\n".join([*lines, lines[0]]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a: café".encode("cp1252"), "Save the file as UTF-8"),
        ("#" * (2 << 20), "over the limit"),
        ("a: " + "[" * 100_000, "levels deep"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases expanded"),
    ],
    ids=["encoding", "size", "nesting", "aliases"],
)
def test_a_refusal_has_file_line_and_cause(load, kind, content, cause):
    with pytest.raises(InputError, match=rf"{kind}\.yaml:\d+: .*{cause}"):
        load(content)


@pytest.mark.parametrize(
    ("clean", "written"),
    [
        ("POST", "post"),
        ("201", '"201"'),
        ('"{id}"', "{id}"),
        ('"no"', "no"),
        ('"2026-01-02"', "2026-01-02"),
        ('{task: "{id}",', '{<<: &shared {task: "{id}"},'),
    ],
)
async def test_a_loosely_written_plan_sends_the_same(execute, project, url, received, clean, written):
    (project / "plan.yaml").write_text(PLAN.replace(clean, written), encoding="utf-8")
    assert (await execute(url, project / "plan.yaml")).verdict == "held"
    assert received == [SENT]


@pytest.mark.parametrize("form", ["{}", "http://{}/", " HTTP://{} "])
async def test_a_loosely_written_url(execute, url, received, form):
    assert (await execute(form.format(url.removeprefix("http://")), PLAN)).verdict == "held"
    assert received == [SENT]


async def test_a_plan_sent_as_a_json_string(project, url, received):
    written = json.dumps(plan(step("POST", SENT[1], body=SENT[2]), expect=201))
    async with in_memory(project) as host:
        assert (await host.execute_plan(url=url, plan=written))["verdict"] == "held"
    assert received == [SENT]


def test_each_document_is_a_plan_and_keeps_its_lines(tmp_path):
    file = tmp_path / "plans.yaml"
    file.write_text(f"{PLAN}---\n{PLAN.replace('café', 'tea')}", encoding="utf-8")
    assert [program.plan.name for program in load_programs(file, Config())] == ["café", "tea"]
    file.write_text(f"{PLAN}---\n{PLAN}round: 2\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"plans\.yaml:22: .*rounds"):
        load_programs(file, Config())


def test_a_number_that_json_lacks_is_refused_with_its_file(tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps(plan(step("POST", body=float("nan")))))
    with pytest.raises(InputError, match=r"plan\.json:1: .*JSON values only"):
        load_programs(tmp_path, Config())
