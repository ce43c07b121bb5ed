import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import gauntlet
from gauntlet.cli.init import init_project
from gauntlet.plan.documents import parse
from gauntlet.reports.schemas import schema_of
from tests.support import command
from tests.support.plans import plan, step

PACKAGE = Path(gauntlet.__file__).parent
BUNDLED = {"plan": ("demo/plans", "demo/holdouts"), "weapon": ("demo/weapons", "weapons/catalogue")}


def validator(kind):
    Draft202012Validator.check_schema(schema := schema_of(kind))
    return Draft202012Validator(schema)


@pytest.mark.parametrize("kind", BUNDLED)
def test_bundled_files_fit_until_a_key_is_misspelt(kind):
    check = validator(kind)
    paths = [path for folder in BUNDLED[kind] for path in (PACKAGE / folder).rglob("*.yaml")]
    assert paths
    for path in paths:
        value = parse(path.read_text(encoding="utf-8"), path.name)[0].value
        check.validate(value)
        assert not check.is_valid(value | {"titel": "a"})


def test_short_forms_fit_and_a_nested_misspelling_does_not():
    check = validator("plan")
    check.validate(plan({"race": [step(query={"a": 1, "b": [True]}, headers={"X-N": 2})], "stagger_ms": 5}))
    assert not check.is_valid(plan({"race": [step(copise=2)]}))


def test_the_config_that_init_writes_fits(project):
    init_project(None, False, False)
    check = validator("config")
    found = parse((project / ".gauntlet/config.yaml").read_text(encoding="utf-8"), "config.yaml")
    check.validate(found[0].value if found else None)
    check.validate({"users": None, "limits": {"max_seconds": 5}})
    assert not check.is_valid({"alow_hosts": []})
    assert not check.is_valid({"limits": {"max_second": 5}})


async def test_the_command_prints_it():
    assert json.loads((await command.gauntlet("schema", "plan")).stdout) == schema_of("plan")
