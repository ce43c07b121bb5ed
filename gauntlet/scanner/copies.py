"""Copies of steps: with new names, for another user, on a sibling, or on another step's resources."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.steps import Written
from gauntlet.scanner.dataflow import Dataflow, base_of
from gauntlet.scanner.templating import renamed, retagged
from gauntlet.scanner.walkthrough import Actor, OpenValue, Step
from gauntlet.scanner.words import is_a_person, is_against_forgery
from gauntlet.trace.credentials import is_secret_name

Names = dict[str, str]
# The recording's own tags come first.
_TAGS_OF_THE_SOURCE = 4_000


def copy(flow: Dataflow, step: Step, names: Names, user: str | None = None, *, fresh: bool = True, **more: Any) -> Step:
    """Gives the step with `names` in the place of its variables, and adds its own new ones to `names`.

    Unless it is `fresh`, the names that it makes up are the recorded ones.
    """
    number = next(flow.numbers)
    names |= {variable: f"{base_of(variable)}_x{number}" for variable in step.gives}
    request = more.pop("request", step.request)
    if user and user != step.user and not step.signs_in:
        request = sent_by(request, flow.users[step.user], flow.users[user])
    lets = {
        names[variable]: _copied(let, names, _TAGS_OF_THE_SOURCE + 7 * number + index, fresh)
        for index, (variable, let) in enumerate(step.lets.items())
    }
    follow = [one | {"user": user} if user and "user" in one else one for one in renamed(step.follow, names)]
    made = replace(
        step,
        user=user or step.user,
        request=renamed(request, names),
        number=number,
        lets=lets,
        extract={names[variable]: renamed(selector, names) for variable, selector in step.extract.items()},
        keys=renamed(step.keys, names),
        follow=tuple(_with_variables(one, names) for one in follow),
        model=step.root,
        **more,
    )
    flow.add(made)
    return made


def again(flow: Dataflow, step: Step, *, fresh: bool = True, **more: Any) -> Step:
    """Gives the same request on the same resources."""
    return copy(flow, step, more.pop("names", {}), fresh=fresh, like=step.like or step, **more)


def twice(step: Step) -> Step:
    """Gives the very same request, with the same names and keys, as a step of its own."""
    return replace(step, model=step.root, like=step.like or step, extract={}, follow=())


def sent_by(request: Written, old: Actor, new: Actor) -> Written:
    request = dict(request)
    anonymous = {"X-User": None} if new.name == ANONYMOUS else {}
    for part, theirs, ours in (("headers", old.headers, new.headers | anonymous), ("query", old.query, new.query)):
        sent = request.pop(part, {})
        # A user has a usual tenant, and a request may name another.
        chosen = {name: sent[name] for name in tenants_in(theirs) if sent.get(name, theirs[name]) != theirs[name]}
        if values := {name: value for name, value in sent.items() if name not in theirs} | ours | chosen:
            request[part] = values
    return request


def tenants_in(headers: Collection[str]) -> list[str]:
    """Gives those of a user's usual headers that travel beside a credential. One that is alone is the credential."""
    others = (name for name in headers if not (is_secret_name(name) or is_against_forgery(name) or is_a_person(name)))
    return list(others) if any(map(is_secret_name, headers)) else []


def remade(
    flow: Dataflow,
    step: Step,
    anew: Collection[Step] = (),
    user: str | None = None,
    shared: Collection[Step] = (),
    requests: Mapping[Step, Written] | None = None,
    names: Names | None = None,
) -> Step:
    """Gives the step on new copies of the steps `anew` and of all that rests on those.

    With a `user`, they send it, and make for themselves all that its own user had made but for what is `shared`.
    `requests` stand in for some steps' own.
    """
    names, requests, copies = {} if names is None else names, requests or {}, dict[Step, Step]()
    names |= account_names(flow, step.user, user) if user else {}
    needed, kept = set(flow.slice([step])), {*shared, *flow.slice(shared)}
    for earlier in flow.slice([step], guesses=True):
        is_theirs = user is not None and earlier.user == step.user
        rests_on_a_copy = not names.keys().isdisjoint(flow.uses(earlier))
        if earlier in anew or (not earlier.signs_in and earlier not in kept and (is_theirs or rests_on_a_copy)):
            copies[earlier] = copy(
                flow,
                earlier,
                names,
                user if is_theirs else None,
                request=requests.get(earlier, earlier.request),
                needs=tuple(copies.get(need, need) for need in earlier.needs),
                like=None,
                is_optional=earlier not in needed,
            )
    needs = (*copies.values(), *(need for need in step.needs if need not in copies))
    return copy(flow, step, names, user, needs=needs, like=step.like or step)


def as_user(flow: Dataflow, step: Step, user: str, **more: Any) -> Step:
    """Gives the same request on the same resources, with another user's credentials."""
    incidental = flow.walkthrough.incidental
    names = {old: new for old, new in account_names(flow, step.user, user).items() if base_of(old) in incidental}
    names |= more.pop("names", None) or {}
    for variable in flow.uses(step) if user != ANONYMOUS else ():
        page = flow.giver(variable)
        is_a_token = base_of(variable) in incidental and is_against_forgery(variable) and variable not in names
        if page and is_a_token and page.only_reads:
            copy(flow, page, names, user)
    return copy(flow, step, names, user, like=step.like or step, **more)


def placed(
    flow: Dataflow, step: Step, user: str, names: Names, settle: Callable[[str], bool], *, is_bare: bool = False
) -> Step | None:
    """Gives that user's copy of a step with `names` in the place of its variables, or None if it needs any other.

    `settle` is asked about each other variable. It may add it to `names`, and tells whether the copy can go ahead.
    A bare copy is the request alone, and takes nothing from its answer.
    """
    names |= account_names(flow, step.user, user) | names
    if not all(variable in names or settle(variable) for variable in flow.uses(step)):
        return None
    model = replace(step, extract={}, keys={}, follow=()) if is_bare else step
    return copy(flow, model, names, user, needs=(), like=None)


def account_names(flow: Dataflow, old: str, new: str) -> Names:
    """Pairs the variables of two users' sign-ups and logins."""
    theirs = {flow.kind_of(variable): variable for step in flow.users[new].steps for variable in step.gives}
    ours = (variable for step in flow.users[old].steps for variable in step.gives)
    return {variable: theirs[kind] for variable in ours if (kind := flow.kind_of(variable)) in theirs}


def other_users(flow: Dataflow, step: Step, avoiding: Collection[str] = ()) -> Iterator[str]:
    """Gives users who could send it in its user's place: one of the walkthrough's own, and then a new account."""
    ours = flow.users[step.user]
    taken = {flow.users[name].identity for name in (step.user, *avoiding)}
    known = [
        user
        for user in flow.walkthrough.users.values()
        if user.name != ANONYMOUS and user.identity not in taken
        if all(one.number < step.root.number for one in user.steps)
    ]
    if alike := [user for user in known if user.role == ours.role]:
        yield alike[-1].name
    if flow.is_own(step.user):
        yield new_account(flow, ours)
    elif not alike:
        yield from (user.name for user in known[:2])


def new_account(flow: Dataflow, model: Actor) -> str:
    name, names = f"{model.name}-{next(flow.numbers)}", Names()
    user = flow.users[name] = replace(model, name=name, steps=(), identity=name, cookies=())
    steps = tuple(copy(flow, step, names, name) for step in model.steps)
    flow.users[name] = replace(user, steps=steps, headers=renamed(model.headers, names))
    return name


def moved(flow: Dataflow, rival: Step, onto: Step, user: str, *, fresh: bool = True) -> Step | None:
    """Gives the rival with its resources changed to the other step's, and with new ones where that has none."""
    ours = {flow.kind_of(variable): variable for variable in reversed(flow.surroundings(onto))}
    names, is_shared = account_names(flow, rival.user, user), False

    def place(step: Step) -> None:
        nonlocal is_shared
        for variable in flow.resources(step):
            if variable not in names and (kind := flow.kind_of(variable)) in ours:
                names[variable], is_shared = ours.pop(kind), True
        for variable in flow.uses(step):
            giver = flow.giver(variable)
            if giver is None or variable in names or giver.signs_in:
                continue
            place(giver)
            has_moved = any(names.get(name, name) != name for name in flow.uses(giver))
            is_anothers = giver.user == rival.user != user
            if has_moved or is_anothers or giver.number >= onto.root.number:
                copy(flow, giver, names, user if giver.user == rival.user else None, needs=())

    place(rival)
    is_about_one_account = user == onto.user and flow.is_about_its_account(rival)
    if not (is_shared or is_about_one_account):
        return None
    return copy(flow, rival, names, user, fresh=fresh, needs=(), like=onto.like or onto)


def _copied(let: OpenValue, names: Names, number: int, fresh: bool) -> OpenValue:
    options = tuple(
        retagged(renamed(option, names), number) if let.is_new else renamed(option, names) for option in let.options
    )
    return replace(
        let,
        options=options if fresh or not let.is_new else (options[let.recorded],),
        recorded=let.recorded if fresh or not let.is_new else 0,
    )


def _with_variables(step: Written, names: Names) -> Written:
    """Renames the variable in a condition such as has(vars.job)."""
    if "when" not in step:
        return step
    variable = str(step["when"]).removeprefix("has(vars.").removesuffix(")")
    return step | {"when": f"has(vars.{names[variable]})"} if variable in names else step
