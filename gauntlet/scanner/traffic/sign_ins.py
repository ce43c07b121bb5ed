"""Learns the steps that give each of the scan's users a session."""

import itertools

from gauntlet.errors import InputError
from gauntlet.plan.config import FOLDER
from gauntlet.plan.steps import Written
from gauntlet.scanner.accounts import Account
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.scripts import Script
from gauntlet.scanner.traffic.composer import Composer, Studio, Unfit, Way, offer_name, template_for
from gauntlet.scanner.traffic.passwords import is_a_password
from gauntlet.scanner.traffic.people import Person
from gauntlet.scanner.traffic.values import Style

_MOST_OFFERS = 24
_INSTEAD = f"Or give users under `users` or `logins` in {FOLDER}/config.yaml."


async def learn_accounts(studio: Studio) -> list[Account]:
    """Raises InputError, and Stop."""
    accounts, styles = [], dict[Person, Style]()
    for user, person in studio.cast.models.items():
        if person.steps:
            styles[person] = styles.get(person) or await _style_that_works(studio, user, person)
            accounts.append(await _account(studio, user, person, styles[person]))
    return accounts


async def _style_that_works(studio: Studio, user: str, person: Person) -> Style:
    """A login that fails is not tried again, since that locks accounts."""
    bench, failures = studio.bench, []
    for style in (Style.RECORDED, Style.SHAPED, Style.UNIQUE) if person.sign_up else (Style.RECORDED,):
        (script := Script()).prepare(recipes := await _recipes(studio, user, person, style))
        outcome = await bench.probe(script)
        bench.signed_up.update(
            each.recipe.operation for each in outcome.made if studio.lessons[each.recipe].call is person.sign_up
        )
        if not outcome.halt:
            bench.seconds_to_sign_in = 2 * sum(bench.seconds[each.operation] for each in recipes)
            return style
        last = outcome.last
        failures.append(f"{last.method} {bench.redacted(last.path)} got {bench.quoted(last)}" if last else outcome.halt)
    what, mend = (
        ("sign-up", "Record one that works here.")
        if person.sign_up
        else ("login", "Give the service that account, or record its sign-up too.")
    )
    raise InputError(f"The recorded {what} fails at this service: {failures[0]}. {mend} {_INSTEAD}")


async def _recipes(studio: Studio, user: str, person: Person, style: Style) -> list[Recipe]:
    composer = Composer(studio, Way(user, style, is_exact=True, doubts_numbers=False), person.steps[-1], signs_in=True)
    try:
        recipes = [await composer.stand_in(each) for each in person.steps]
    except Unfit as unfit:
        raise InputError(f"The recorded login cannot be replayed: {unfit.miss.reason}. {_INSTEAD}") from None
    for earlier, later in itertools.pairwise(recipes):
        later.needs = list(dict.fromkeys([earlier, *later.needs]))
    for each in recipes:
        each.spends_its_account = True
    return recipes


async def _account(studio: Studio, user: str, person: Person, style: Style) -> Account:
    recipes = await _recipes(studio, user, person, style)
    by_call = {studio.lessons[each].call: each for each in recipes}
    gifts = [each for call in by_call for each in call.gifts[:_MOST_OFFERS] if not each.finder]
    gifts = [*(each for each in person.sent.values() if each.call in by_call), *gifts]
    offers = studio.offers[user] = {offer_name(each): template_for(each, by_call[each.call], studio) for each in gifts}
    (script := Script()).prepare(recipes)
    plan = script.plan("account", uses=[offers, *(each.extract for each in recipes)])
    steps: list[Written] = plan["steps"]
    if person.header:
        name, scheme, gift = person.header
        token = offers.get(offer_name(gift)) if gift else _basic(user, person, offers, steps)
        next(each for each in reversed(steps) if "request" in each)["session_headers"] = {name: f"{scheme}{token}"}
    return Account(user, steps, person.sign_up.operation if person.sign_up else None)


def _basic(user: str, person: Person, offers: dict[str, str], steps: list[Written]) -> str:
    """Adds the step that spells the name and the password."""
    sent = sorted(person.sent.values(), key=lambda each: "user" not in each.name.lower())
    name, password = (
        next(offers[offer_name(each)] for each in sent if is_a_password(each.name) == wanted)
        for wanted in (False, True)
    )
    lets = {f"{user}_pair": f"{name}:{password}", f"{user}_basic_token": {"expr": f"base64(vars.{user}_pair)"}}
    steps.insert(len(steps) - 1, {"let": lets})
    return f"{{{user}_basic_token}}"
