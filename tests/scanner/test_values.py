import re

import pytest

from gauntlet.plan.templates import Scope, compile_text, new_unique
from gauntlet.scanner import markers
from gauntlet.scanner.openapi.schemas import Resolver
from gauntlet.scanner.openapi.values import scalars
from gauntlet.scanner.words import is_supply


def first_value(name, schema, **options):
    return scalars(name, Resolver({}, "test").schema({"type": "string"} | schema), markers.forms(0, 0), **options)[0]


@pytest.mark.parametrize("pattern", ["^[A-Z]{3,6}$", "^[A-Z]{2,5}-[0-9]{4}$", r"^\d{10}$", "^[a-z]{4}_[a-z]+$"])
def test_a_value_fits_its_pattern_and_is_new_in_each_round_and_for_a_second_thing(pattern):
    template = first_value("key", {"pattern": pattern})
    scopes = [Scope({"$unique": new_unique()}) for _ in range(5)]
    texts = {compile_text(each)(scope) for each in (template, markers.varied(template, 1)) for scope in scopes}
    assert len(texts) > 7
    assert all(re.match(pattern, each) for each in texts)


def test_a_write_that_acts_on_a_thing_has_another_date_than_its_create():
    assert first_value("day", {"format": "date"}) < first_value("day", {"format": "date"}, acts=True)


def test_a_rate_is_no_supply_since_it_would_make_the_thing_change_by_itself():
    names = ("credits", "credits_per_user", "credits_per_second")
    assert [is_supply(each) for each in names] == [True, True, False]
