"""pyproject.toml must name exactly the packages that the source imports."""

import ast
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def names_in(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def packages_imported_by(nodes):
    modules = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    providers = metadata.packages_distributions()
    foreign = modules - sys.stdlib_module_names - {"gauntlet"}
    return {canonicalize_name(providers.get(module, [module])[0]) for module in foreign}


@pytest.mark.trial
def test_the_declared_packages_are_the_imported_ones():
    trees = [ast.parse(path.read_bytes()) for path in (ROOT / "gauntlet").rglob("*.py")]
    required = names_in(PROJECT["dependencies"])
    optional = names_in(each for name, extra in EXTRAS.items() if name != "dev" for each in extra)
    assert packages_imported_by(node for tree in trees for node in ast.walk(tree)) == required | optional
    # An extra is imported only where it is used, so that everything else works without it.
    assert packages_imported_by(node for tree in trees for node in tree.body) <= required
    assert optional <= names_in(EXTRAS["dev"])


def test_every_declared_package_has_a_constraint():
    declared = names_in([*PROJECT["dependencies"], *EXTRAS["dev"]])
    assert declared <= names_in((ROOT / "constraints.txt").read_text().splitlines())
