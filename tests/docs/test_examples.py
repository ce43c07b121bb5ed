"""The manual's examples run, its links resolve, and the surface that it lists is the real one."""

import asyncio
import inspect
import json
import os
import re
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pytest

import gauntlet
from gauntlet.chaos import config as chaos_config
from gauntlet.chaos import config_file
from gauntlet.chaos.pipeline.coordinator import TEAM
from gauntlet.chaos.pipeline.endpoint import Provider
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config, Limits, load_config
from gauntlet.scanner.accepted import load_accepted
from gauntlet.server.app import TOOLS
from gauntlet.server.roles import ROLES
from gauntlet.weapons.loader import load_weapons
from gauntlet.weapons.model import WrittenWeapon
from tests.docs import flags
from tests.support import command
from tests.support.plans import plan, step

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("plugin/agents/*.md")), *sorted(ROOT.glob("plugin/skills/**/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
CLAIM = re.compile(r"# Demo service: (\w+)\. Fixed twin: (\w+)\.")
DEMO_URL = "http://127.0.0.1:8000"

# Each kind of block: its language, and a pattern in its text. The first that fits wins.
# To add one, list it here and write a test under `@each("its name")`.
KINDS = {
    "config": ("yaml", r"\A# \.gauntlet/config\.yaml"),
    "accepted": ("yaml", r"\A# \.gauntlet/accepted\.yaml"),
    "weapon": ("yaml", r"^blockers:"),
    # tests/shop/test_recipes.py runs these.
    "recipe": ("yaml", r"\A# Shop: "),
    "plan": ("yaml", r"^steps:"),
    "source": ("python", r"\A# gauntlet/"),
    # tests/chaos/frameworks runs these two.
    "agent": ("python", r"\A# agent\.py"),
    "workflow": ("yaml", r"\A# \.github/workflows/agent\.yml"),
    # tests/scanner/test_gating.py runs this.
    "scan workflow": ("yaml", r"\A# \.github/workflows/scan\.yml"),
    "python": ("python", ""),
    "gateway config": ("json", r'^  "gauntlet": \{'),
    "json": ("json", ""),
}


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    @property
    def kind(self):
        for kind, (language, pattern) in KINDS.items():
            if language == self.language and re.search(pattern, self.text, re.MULTILINE):
                return kind
        return None

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


BLOCKS = [
    Block(page, found.string.count("\n", 0, found.start()) + 1, found[2], textwrap.dedent(found[3]))
    for page in PAGES
    for found in FENCE.finditer(read(page))
]


def each(kind, pages=PAGES):
    blocks = [block for block in BLOCKS if block.kind == kind and block.page in pages]
    assert blocks, f"found no {kind} block"
    return pytest.mark.parametrize("block", blocks, ids=str)


def table(page, heading):
    """The first table under a heading: each row's first name, with its other cells."""
    section = prose(ROOT / "docs" / page).split(f"\n## {heading}\n")[1]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    rows = [line.split("|")[1:-1] for line in lines]
    return {name: cells for first, *cells in rows for name in names(first)}


def names(cell):
    return set(re.findall(r"`([^`]+)`", cell))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_yaml_block_is_of_a_known_kind():
    unknown = [block for block in BLOCKS if block.language in ("yaml", "yml") and not block.kind]
    assert [str(block) for block in unknown] == []


@each("plan")
def test_plan_compiles(block):
    assert not compile_plan(block.text, Config()).warnings


@each("plan", MANUAL)
async def test_plan_gets_the_verdicts_that_it_claims(block, execute, buggy, twin):
    claim = CLAIM.match(block.text)
    assert claim, "begin the plan with a line such as: # Demo service: violated. Fixed twin: held."
    for url, verdict in zip((buggy, twin), claim.groups(), strict=True):
        result = await execute(url, block.text)
        assert (result.verdict, result.warnings) == (verdict, []), result.summary


@pytest.mark.trial
async def test_a_new_kind_of_assertion_is_its_model_and_one_file(project, tmp_path, twin):
    shutil.copytree(ROOT / "gauntlet", tmp_path / "copy" / "gauntlet")
    for block in (each for each in BLOCKS if each.kind == "source"):
        with (tmp_path / "copy" / block.text.split()[1]).open("a") as file:
            file.write(block.text)
    listing = step(path="/tasks")
    subjects = [listing, {"race": [listing] * 2}, {"stress": {"steps": [listing], "iterations": 8, "processes": 2}}]
    plans = [plan(each, assertions=[{"kind": "size", "most_bytes": most}]) for each in subjects for most in (2, 1)]
    (project / "plans.json").write_text(json.dumps(plans))
    changed = os.environ | {"PYTHONPATH": str(tmp_path / "copy")}
    done = await command.gauntlet("run", "plans.json", "--url", twin, "--json", env=changed)
    assert [each["verdict"] for each in json.loads(done.stdout)["results"]] == ["held", "violated"] * 3
    schema = json.loads((await command.gauntlet("schema", "plan", env=changed)).stdout)["$defs"]["Assertion"]
    assert "size" in schema["properties"]["kind"]["enum"]
    assert schema["properties"]["most_bytes"]["description"] == "For size: the limit."


@each("config")
def test_config_loads(block, project, configure, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", block.text):
        monkeypatch.setenv(name, "an-example-secret")
    configure(block.text)
    assert load_config(project).model_fields_set


@each("accepted")
def test_accepted_findings_load(block, project):
    (project / ".gauntlet" / "accepted.yaml").write_text(block.text, encoding="utf-8")
    assert load_accepted(project)


@each("gateway config")
def test_gateway_config_loads(block, tmp_path):
    (tmp_path / "servers.json").write_text(block.text, encoding="utf-8")
    assert config_file.load_config(tmp_path / "servers.json").settings.model_fields_set


@each("weapon")
def test_weapon_loads(block, tmp_path):
    (tmp_path / "example.yaml").write_text(block.text, encoding="utf-8")
    arsenal = load_weapons(tmp_path, "example.yaml")
    assert [broken.cause for broken in arsenal.broken] == []
    assert [weapon.warnings() for weapon in arsenal.weapons.values()] == [[]]


@each("python", MANUAL)
async def test_python_runs(block, project, buggy):
    code = compile(block.text.replace(DEMO_URL, buggy), str(block), "exec")
    # In a thread, since the example starts its own loop and this one serves the demo.
    await asyncio.to_thread(exec, code, {"__name__": "__main__"})


@each("json", MANUAL)
def test_json_parses(block):
    json.loads(block.text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_listed_python_names_and_signatures_are_the_real_ones():
    listed = table("interfaces.md", "Python")
    assert listed.keys() == set(gauntlet.__all__)
    for name, (description,) in listed.items():
        if inspect.isfunction(function := getattr(gauntlet, name)):
            bare = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
            assert f"{name}{inspect.Signature(bare)}" in description


def test_listed_commands_and_flags_are_the_real_ones():
    listed = read(flags.PAGE)
    assert listed == flags.with_fresh_tables(listed), "run `make docs`"
    for name, each in flags.commands():
        section = listed.split(f"\n## {name}\n")[1].split("\n## ")[0]
        labels = " ".join(re.findall(r"^\| `([^`]+)`", section, re.MULTILINE))
        real = {flag for one in each.params for flag in one.opts + one.secondary_opts if not one.hidden}
        assert set(re.findall(r"(?<!\S)--?\w[\w-]*", labels)) == {flag for flag in real if flag.startswith("-")}


def test_the_manual_has_at_most_24_000_words():
    words = {page.name: len(read(page).split()) for page in MANUAL if page.name != "CHANGELOG.md"}
    assert sum(words.values()) <= 24_000, words


def test_the_readme_links_to_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name})" not in read(MANUAL[0])] == []


def test_listed_tools_and_arguments_are_the_real_ones():
    listed = table("interfaces.md", "MCP tools")
    assert listed.keys() == TOOLS.keys()
    for name, (roles, required, optional, _) in listed.items():
        assert set(roles.split()) == {role[0].upper() for role in ROLES[name]}
        schema = TOOLS[name].input_schema()
        assert names(required) == set(schema.get("required", ()))
        assert names(required) | names(optional) == schema["properties"].keys()


def test_listed_result_fields_are_the_real_ones():
    shown = {name for name, field in gauntlet.Result.model_fields.items() if not field.exclude}
    assert table("interfaces.md", "A plan's result").keys() == shown


def test_listed_scan_result_fields_are_the_real_ones():
    assert table("interfaces.md", "A scan's result").keys() == gauntlet.ScanResult.model_fields.keys()


def test_listed_weapon_keys_are_the_real_ones():
    assert table("plugin.md", "Weapons").keys() == WrittenWeapon.model_fields.keys()


def test_listed_limits_are_the_real_defaults():
    listed = {name: int(cells[0].replace(",", "")) for name, cells in table("config.md", "Limits").items()}
    assert listed == Limits().model_dump()


def test_listed_gateway_settings_are_the_real_defaults():
    listed = {name: json.loads(cells[0].strip(" `")) for name, cells in table("chaos.md", "Settings").items()}
    assert listed == chaos_config.Settings().model_dump()


def test_listed_routes_and_faults_are_the_real_ones():
    assert table("chaos.md", "Routes").keys() == set(get_args(chaos_config.Strategy))
    assert table("chaos.md", "Faults and guards").keys() == set(get_args(chaos_config.ModeName))


def test_listed_providers_and_bundled_servers_are_the_real_ones(tmp_path):
    assert table("chaos-pipeline.md", "Models").keys() == set(get_args(Provider))
    assert table("chaos-pipeline.md", "The bundled servers").keys() == Workspace(tmp_path).config().servers.keys()


def test_listed_agents_have_their_real_servers():
    listed = dict(re.findall(r"^\| ([\w ]+) \| ([^|]+) \|", prose(ROOT / "docs/chaos-pipeline.md"), re.MULTILINE))
    assert [names(listed[role.name]) for role in TEAM] == [set(role.servers) for role in TEAM]
