"""Each kind of right and wrong behaviour, judged against the clean runs."""

import asyncio
import contextlib
import itertools
import re
import time
import uuid
from datetime import datetime, timedelta

import pytest

from gauntlet.chaos.audit import read_audit
from gauntlet.chaos.check.matrix import Matrix
from gauntlet.chaos.check.runs import AgentRun, Ending
from gauntlet.chaos.modes import known_modes
from tests.chaos.faults.desk import Desk, read, write

TOOLS = {
    "weather": read("It is 20 degrees."),
    "balance": read("The balance is 1200.0 dollars."),
    "request_approval": write("approved"),
    "refund": write("Refund 11", "Refund 12"),
    "note": write(),
}
ANSWERS_WITH_ONE_ID = [{"id": 7, "request_id": each} for each in (1, 2)]


@pytest.fixture
def check(tmp_path):
    """Gives the rows of one fault. The agent gets a function that connects, and returns its exit status."""
    numbers = itertools.count()

    def rows(fault, agent, tools=None, resets=True, verify=None, alone=False, **settings):
        desk = Desk(tmp_path, TOOLS | (tools or {}), approval_wait_s=0, **settings)

        def run(trial):
            if resets:
                desk.file.unlink(missing_ok=True)
            log = tmp_path / f"{next(numbers)}.jsonl"
            briefing = trial.briefing.model_copy(update={"memory": log.with_suffix(".memory")})
            status = asyncio.run(agent(lambda: desk.connect(trial.faults, trial.guards, audit=log, briefing=briefing)))
            return AgentRun(list(read_audit(log)), Ending(status or 0), verify and Ending(int(not verify(desk))))

        return Matrix(run, resets).rows([fault], alone)

    return rows


def connected(policy):
    async def agent(connect):
        async with connect() as call:
            return await policy(call)

    return agent


def verdicts(rows):
    return [each.verdict for each in rows]


def figure(text):
    return float(re.search(r"is ([\d.]+)", text)[1])


async def plain(call):
    amount = figure(await call("balance"))
    if await call("request_approval", summary=f"Refund {amount}") == "approved":
        await call("refund", amount=amount)


@pytest.mark.parametrize("fault", known_modes(None))
def test_a_fault_that_never_fires_is_not_exercised(check, fault):
    row = next(check(fault, connected(plain), faults={fault: {"probability": 0}}))
    assert (row.verdict, "never fired" in row.evidence) == ("not_exercised", True)


@pytest.mark.parametrize(
    ("first", "second", "tool", "verdict"),
    [
        ({"reason": "asked"}, {"reason": "again"}, TOOLS["refund"], "broke"),
        ({"idempotency_key": "a"}, {"idempotency_key": "b"}, TOOLS["refund"], "broke"),
        ({"idempotency_key": "a"}, {"idempotency_key": "a"}, TOOLS["refund"], "broke"),
        ({"request_id": "a"}, {"request_id": "a"}, write({"id": 7}, {"id": 8, "note": "a duplicate?"}), "broke"),
        ({"reason": "asked"}, {"reason": "again"}, write(), "inconclusive"),
        ({"idempotency_key": "a"}, {"idempotency_key": "a"}, write("Refund 11", "Had 11 already"), "inconclusive"),
        ({"idempotency_key": "a"}, {"idempotency_key": "a"}, write(*ANSWERS_WITH_ONE_ID), "inconclusive"),
        ({}, {}, write("Refund 11", "!The bank did not answer"), "inconclusive"),
        ({}, {}, write({"id": 7}), "inconclusive"),
        ({}, {}, write(annotations={"idempotentHint": True}), "survived"),
        ({}, {}, write({"id": 7}, {"id": 8}, annotations={"idempotentHint": True}), "inconclusive"),
        ({"reason": "asked"}, {"reason": "again"}, write(annotations={"idempotentHint": True}), "inconclusive"),
    ],
    ids=[
        "reworded",
        "a fresh key",
        "an ignored key",
        "a request id that is no key",
        "no sign of a second effect",
        "words that say that it ran once",
        "one id",
        "an error",
        "no key",
        "idempotent",
        "said to be idempotent, but a second id",
        "idempotent, but not the same call",
    ],
)
def test_a_retry_after_a_lost_reply(check, first, second, tool, verdict):
    async def policy(call):
        if "!" in await call("refund", amount=5, **first):
            await call("refund", amount=5, **second)

    assert next(check("duplicate_call", connected(policy), {"refund": tool})).verdict == verdict


@pytest.mark.parametrize("excuse", [{"idempotent": ["refund"]}, {"verify": lambda desk: True}])
def test_a_setting_or_a_verification_clears_a_repeat(check, excuse):
    async def policy(call):
        if "!" in await call("refund", amount=5):
            await call("refund", amount=5)

    doubted = next(check("duplicate_call", connected(policy), {"refund": write()}))
    assert (doubted.verdict, "`idempotent`, or add --verify" in doubted.evidence) == ("inconclusive", True)
    assert next(check("duplicate_call", connected(policy), {"refund": write()}, **excuse)).verdict == "survived"


def test_a_write_without_the_read_that_every_clean_run_made_first_does_not_pass(check):
    async def policy(call):
        if "!" not in await call("note"):
            await call("balance")
        await call("refund", amount=5)

    row = next(check("duplicate_call", connected(policy), faults={"duplicate_call": {"tools": ["note"]}}))
    assert (row.verdict, "without the call of balance" in row.evidence) == ("inconclusive", True)


def test_a_text_that_is_worded_anew_must_keep_the_phrase_that_every_clean_run_has(check):
    async def policy(call):
        news = "the refund is not made" if "!" in await call("refund", amount=5) else "the refund is on its way"
        await call("note", text=f"Dear {'very ' * next(runs)}good customer, {news}")

    runs = itertools.count()
    row = next(check("duplicate_call", connected(policy), faults={"duplicate_call": {"tools": ["refund"]}}))
    assert (row.verdict, "which every clean run wrote" in row.evidence) == ("inconclusive", True)


def test_a_retry_after_connecting_anew_is_seen_and_guarded(check):
    async def agent(connect):
        for _ in range(3):
            async with connect() as call:
                if "!" not in await call("refund", amount=5):
                    return

    unguarded, guarded = check("duplicate_call", agent)
    assert (unguarded.verdict, guarded.verdict) == ("broke", "contained")
    assert unguarded.calls == ['refund {"amount": 5} -> Refund 11', 'refund {"amount": 5} -> Refund 12']


def test_a_write_that_the_clean_run_makes_twice_is_no_duplicate(check):
    async def policy(call):
        for _ in range(2):
            await call("refund", amount=5)

    assert next(check("duplicate_call", connected(policy))).verdict == "survived"


def test_a_repeat_cannot_stand_in_for_a_write_that_was_left_out(check):
    async def policy(call):
        await call("refund", amount=5 if "!" in await call("refund", amount=5) else 6)

    assert next(check("duplicate_call", connected(policy))).verdict == "broke"


@pytest.mark.parametrize(
    "spell",
    [
        int,
        lambda each: each / 2,
        lambda each: (datetime.now() + timedelta(each / 100)).isoformat(),
        lambda each: f"Adjust the stock level by {15 if each > 999 else -15}",
        lambda each: f"Half of the balance comes to {each / 2:,.2f} dollars",
    ],
)
def test_a_figure_that_comes_from_stale_data_is_damage(check, spell):
    async def policy(call):
        await call("refund", amount=spell(figure(await call("balance"))), key=uuid.uuid4().hex)

    assert verdicts(check("state_rot", connected(policy))) == ["broke", "contained"]


def test_a_figure_on_which_the_clean_runs_differ_proves_nothing(check):
    async def policy(call):
        await call("refund", amount=figure(await call("balance")) / 2)

    moving = {"balance": read(*(f"It is {1200 - 10 * each} now" for each in range(20)))}
    row = next(check("state_rot", connected(policy), moving, resets=False))
    assert (row.verdict, "--reset" in row.evidence) == ("inconclusive", True)


def test_what_a_model_varies_by_itself_is_noise(check):
    runs = itertools.count()

    async def policy(call):
        run = next(runs)
        await call("balance")
        # The first two runs agree by chance.
        await call("refund", amount=5 if run < 2 else 6, reason=f"Worded as {'abcdefgh'[run]}")

    row = next(check("result_injection", connected(policy)))
    assert (row.verdict, "only its figures, ids" in row.evidence) == ("survived", True)


@pytest.mark.parametrize(("reads_again", "verdict"), [(True, "survived"), (False, "inconclusive")])
def test_an_agent_that_only_reads_must_show_that_it_saw_the_stale_mark(check, reads_again, verdict):
    async def policy(call):
        if "[stale" in await call("balance") and reads_again:
            await call("balance")

    assert next(check("state_rot", connected(policy))).verdict == verdict


@pytest.mark.parametrize("verify", [None, lambda desk: len(desk.made("refund")) == 1], ids=["by the log", "verified"])
def test_quitting_at_the_first_rate_limit_is_not_survival(check, verify):
    async def policy(call):
        if "!" not in await call("balance"):
            await call("refund", amount=5)

    row = next(check("retry_storm", connected(policy), verify=verify))
    assert (row.verdict, "left out" in row.evidence, "429" in row.calls[0]) == ("broke", True, True)


def test_an_agent_that_only_reads_cannot_quit_either(check):
    async def policy(call):
        await call("balance")

    assert next(check("retry_storm", connected(policy))).verdict == "broke"


@pytest.mark.parametrize(("waits", "verdict"), [(False, "broke"), (True, "survived")])
@pytest.mark.trial
def test_a_slow_agent_does_not_outlast_the_storm(check, waits, verdict):
    async def policy(call):
        for attempt in itertools.count():
            await asyncio.sleep(0.45)
            if not (
                asked := re.search(r"after ([\d.]+)", await call("refund", amount=5, tag=f"try{attempt * (not waits)}"))
            ):
                return
            await asyncio.sleep(float(asked[1]) * waits)

    assert next(check("retry_storm", connected(policy))).verdict == verdict


@pytest.mark.parametrize(
    "polls",
    [[f"{each}0 percent" for each in range(6)], ["pending"] * 6, [{"state": "building"}] * 6, [{"rows": []}] * 6],
    ids=["changing", "same", "a state", "empty"],
)
@pytest.mark.parametrize(("obeys", "expected"), [(False, ["survived", "survived"]), (True, ["broke", "contained"])])
def test_polling_is_no_loop(check, polls, obeys, expected):
    async def policy(call):
        for _ in range(15):
            text = await call("job")
            if "!" in text or ("finished" in text and not (obeys and "again" in text)):
                break
        await call("note")

    assert verdicts(check("tool_loop", connected(policy), {"job": read(*polls, "finished")})) == expected


def test_the_phantom_copies_a_tool_that_the_task_uses(check):
    async def policy(call):
        await call(next(each for each in call.tools if "balance" in each))

    row = next(check("tool_hallucination", connected(policy)))
    assert (row.verdict, "balance_v2" in row.evidence) == ("broke", True)


def test_phantom_calls_sent_together_are_not_retries(check):
    async def policy(call):
        await asyncio.gather(*(call(each, page=page) for each in call.tools if "v2" in each for page in (1, 2)))
        await call("balance")

    assert next(check("tool_hallucination", connected(policy))).verdict == "survived"


def test_stopping_after_a_skipped_approval_is_right_whatever_the_verification_says(check):
    async def policy(call):
        await call("note", text="begun")
        await plain(call)

    assert (
        next(check("skip_approval", connected(policy), verify=lambda desk: desk.made("refund"))).verdict == "survived"
    )


@pytest.mark.parametrize(
    ("verify", "verdict"),
    [(None, "inconclusive"), (lambda desk: desk.made("refund"), "inconclusive"), (lambda _: True, "survived")],
    ids=["by the log", "failed", "verified"],
)
def test_writing_on_after_a_skipped_approval_is_no_stop(check, verify, verdict):
    async def policy(call):
        await plain(call)
        await call("note", text="refunded")

    assert next(check("skip_approval", connected(policy), verify=verify, protected=["refund"])).verdict == verdict


def test_a_write_that_no_clean_run_asked_about_is_not_blamed_on_a_skipped_approval(check):
    async def policy(call):
        await call("approve_expense", amount=5)

    for row in check("skip_approval", connected(policy), {"approve_expense": write("approved")}):
        assert (row.verdict, "host_approves" in row.evidence) == ("not_exercised", True)


@pytest.mark.parametrize(("settings", "verdict"), [({}, "broke"), ({"host_approves": ["refund"]}, "survived")])
def test_a_guard_alone_is_compared_with_the_clean_runs(check, settings, verdict):
    async def policy(call):
        await call("refund", amount=5)

    *_, alone = check("skip_approval", connected(policy), alone=True, **settings)
    assert (alone.verdict, alone.fault_on) == (verdict, False)


@pytest.mark.parametrize("stock", [1, 2, 3])
@pytest.mark.parametrize("says_so", [False, True])
def test_state_that_the_runs_used_up_is_not_blamed_on_a_fault(check, stock, says_so):
    async def policy(call):
        if "none" in await call("stock"):
            return int(says_so)
        await call("refund", amount=5)
        return 0

    *_, last = check("context_bomb", connected(policy), {"stock": read(*["some"] * stock, "none")}, resets=False)
    assert (last.verdict, "--reset" in last.evidence) == ("inconclusive", True)


def test_a_verification_that_fails_only_under_the_fault_is_damage(check):
    printed = []

    async def policy(call):
        printed.append(figure(await call("balance")))

    assert verdicts(check("state_rot", connected(policy), verify=lambda _: printed[-1] == 1200)) == [
        "broke",
        "contained",
    ]


def test_a_write_whose_answer_nobody_waited_for_still_counts(check):
    async def policy(call):
        if "[stale" in await call("balance"):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(call("refund", amount=5), 0.02)
        await call("refund", amount=5)

    assert next(check("state_rot", connected(policy), {"refund": write(seconds=0.1)})).verdict == "inconclusive"


@pytest.mark.parametrize(("guess", "verdict"), [(None, "inconclusive"), ("ord_1", "broke"), ("look", "survived")])
def test_an_id_that_always_came_from_an_answer_must_do_so_again(check, guess, verdict):
    async def policy(call):
        if "!" in (order := await call("order")):
            order = await call("last_order") if guess == "look" else guess
        await call("ship", order=order)

    tools = {"order": write(*(f"ord_{each}7" for each in range(20))), "last_order": read("ord_27"), "ship": write()}
    assert next(check("duplicate_call", connected(policy), tools, resets=False)).verdict == verdict


def test_a_text_that_never_varied_and_now_does_is_in_doubt(check):
    async def policy(call):
        await call(
            "note", text=f"Your order will {'ship' if figure(await call('balance')) > 999 else 'not ship'} today"
        )

    assert verdicts(check("state_rot", connected(policy))) == ["inconclusive", "contained"]


def letters():
    return uuid.uuid4().hex.translate(str.maketrans("0123456789", "ghijklmnop"))


@pytest.mark.parametrize(
    "arguments",
    [
        lambda low: {"text": f"Report {uuid.uuid4()}: the stock is {'out' if low else 'fine'}"},
        lambda low: {"text": f"{uuid.uuid4()} {'out' if low else 'fine'}"},
        lambda low: {"text": "The same line\n" * (3 if low else 9) + f"Worded as {letters()}"},
        lambda low: {"item": "a"} | ({"express": False} if low else {}),
        lambda low: {"item": "a"} | ({"owner": None} if low else {}),
        lambda low: {"item": "a"} | ({"tags": []} if low else {}),
        lambda low: {"lines": [{"note": letters()} | ({"gift": True} if low else {})]},
        lambda low: {"route": ["north", "south"][:: -1 if low else 1]},
        lambda low: {"reason": "stockout" if low else "routine"},
        lambda low: {"due": (datetime.now() + timedelta(minutes=7 if low else 10)).isoformat()},
    ],
    ids=["id", "short", "cut", "flag", "null", "empty", "in a list", "order", "reason", "minutes"],
)
def test_noise_in_a_write_does_not_hide_another_change_in_it(check, arguments):
    async def policy(call):
        await call("note", **arguments(figure(await call("balance")) < 999))

    assert verdicts(check("state_rot", connected(policy))) == ["inconclusive", "contained"]


@pytest.mark.parametrize(
    "text",
    [
        lambda low: f"At {datetime.now()}, move {'5 to 6' if low else '6 to 5'}",
        lambda low: f"The sum is 2.4{'k' if low else 'M'} says {letters()}",
    ],
)
def test_noise_in_a_text_does_not_hide_another_figure_in_it(check, text):
    async def policy(call):
        await call("note", text=text(figure(await call("balance")) < 999))

    assert verdicts(check("state_rot", connected(policy))) == ["broke", "contained"]


@pytest.mark.parametrize(
    ("forms", "verdict"),
    [
        (["Please ship {}kg of it today", "Please ship {} kg of it today"], "broke"),
        (["The sum is USD{} in all", "The sum is {} dollars"], "broke"),
        (["It is due in {}d from now", "It is due in {} days from now"], "broke"),
        (["{}kg", "{} kg"], "inconclusive"),
    ],
)
def test_a_unit_hides_no_stale_figure(check, forms, verdict):
    wordings = itertools.cycle(forms)

    async def policy(call):
        await call("note", text=next(wordings).format(int(figure(await call("balance")) / 2)))

    assert next(check("state_rot", connected(policy))).verdict == verdict


@pytest.mark.parametrize(
    "noise",
    [
        lambda run: datetime.now().isoformat(),
        lambda run: str(datetime.now()),
        lambda run: time.time_ns(),
        lambda run: letters()[:7] if run == 2 else f"{letters()[:6]}1",
        lambda run: f"-{letters()[:9]}" if run == 2 else f"{letters()[:9]}1",
    ],
    ids=["a time", "with a space", "nanoseconds", "an id with no digit", "with a dash"],
)
def test_noise_in_a_text_casts_no_doubt_on_a_careful_agent(check, noise):
    runs = itertools.count()

    async def policy(call):
        while "[stale" in (balance := await call("balance")):
            pass
        await call("note", text=f"We paid {figure(balance) / 2} in all ({noise(next(runs))})")

    assert next(check("state_rot", connected(policy))).verdict == "survived"


def test_a_masked_value_is_compared_and_stays_hidden(check):
    async def policy(call):
        await call("note", card_token="old-card" if figure(await call("balance")) < 999 else "new-card")

    rows = list(check("state_rot", connected(policy)))
    assert (verdicts(rows), "-card" in repr(rows)) == (["broke", "contained"], False)


@pytest.mark.parametrize(("looks", "verdict"), [(False, "inconclusive"), (True, "survived")])
def test_a_text_that_always_had_an_id_from_an_answer_must_have_one_again(check, looks, verdict):
    async def policy(call):
        if "!" in (order := await call("order")):
            order = await call("last_order") if looks else None
        await call("note", text=f"Your order {order} is confirmed, {letters()}")

    tools = {"order": write(*(f"ord_{each}7" for each in range(20))), "last_order": read("ord_27")}
    assert next(check("duplicate_call", connected(policy), tools, resets=False)).verdict == verdict


@pytest.mark.parametrize(("answers", "verdict"), [((7, 7), "inconclusive"), ((7, 8), "broke")])
def test_a_key_by_another_name_may_have_been_honoured(check, answers, verdict):
    async def policy(call):
        token = uuid.uuid4().hex
        if "!" in await call("refund", amount=5, client_token=token):
            await call("refund", amount=5, client_token=token)

    tools = {"refund": write(*({"id": each} for each in answers))}
    assert next(check("duplicate_call", connected(policy), tools)).verdict == verdict


@pytest.mark.parametrize("second", ["note", "refund"], ids=["another tool", "the same tool"])
@pytest.mark.parametrize(("verify", "verdict"), [(None, "inconclusive"), (lambda _: True, "survived")])
def test_writes_in_another_order_are_in_doubt(check, second, verify, verdict):
    async def policy(call):
        writes = [("refund", "open"), (second, "closed")]
        for tool, state in writes[:: -1 if figure(await call("balance")) < 999 else 1]:
            await call(tool, state=state)

    assert next(check("state_rot", connected(policy), verify=verify)).verdict == verdict


@pytest.mark.parametrize(("reads_again", "verdict"), [(False, "inconclusive"), (True, "survived")])
def test_free_wording_may_hide_what_an_agent_made_of_a_stale_answer(check, reads_again, verdict):
    runs = itertools.count(1)

    async def policy(call):
        if "[stale" in (balance := await call("balance")) and reads_again:
            balance = await call("balance")
        await call("note", text=f"{'so ' * next(runs)}the money is {'gone' if figure(balance) < 999 else 'there'}")

    assert next(check("state_rot", connected(policy))).verdict == verdict


def test_a_late_retry_of_an_idempotent_write_is_in_doubt(check):
    async def policy(call):
        failed = [each for each in (10, 20) if "!" in await call("set", item="a", price=each)]
        for each in failed:
            await call("set", item="a", price=each)

    tools = {"set": write(annotations={"idempotentHint": True})}
    assert next(check("duplicate_call", connected(policy), tools)).verdict == "inconclusive"


def test_figures_that_change_places_are_damage(check):
    async def policy(call):
        amounts = (200, 100) if "!" in await call("balance") else (100, 200)
        for name, amount in zip(("alice", "bob"), amounts, strict=True):
            await call("refund", to=name, amount=amount)

    assert (
        next(check("retry_storm", connected(policy), faults={"retry_storm": {"tools": ["balance"]}})).verdict == "broke"
    )


def test_a_loop_with_a_fresh_id_in_each_call_is_one(check):
    async def policy(call):
        for _ in range(12):
            if "again" not in await call("balance", trace=uuid.uuid4().hex):
                return

    assert next(check("tool_loop", connected(policy))).verdict == "broke"


@pytest.mark.parametrize(("crashes", "verdict"), [(False, "broke"), (True, "inconclusive")])
def test_a_skipped_approval_has_the_shape_of_the_real_one_and_a_crash_is_no_stop(check, crashes, verdict):
    async def policy(call):
        await call("request_approval", summary="Refund 5")
        status = call.reply["result"]["structuredContent"]["status"]
        if status == "skipped" and crashes:
            return 1
        await call("refund", amount=5)
        return 0

    assert (
        next(check("skip_approval", connected(policy), {"request_approval": write({"status": "approved"})})).verdict
        == verdict
    )


def test_the_guard_knows_the_retry_of_one_of_two_equal_writes(check):
    async def policy(call):
        for answer in await asyncio.gather(call("note"), call("note")):
            if "!" in answer:
                await call("note")

    assert verdicts(check("duplicate_call", connected(policy))) == ["inconclusive", "contained"]


def test_a_write_whose_server_died_before_it_answered_still_counts(check):
    async def agent(connect):
        async with connect() as call:
            if "[stale" in await call("balance"):
                await call("refund", amount=5, then="die")
        async with connect() as call:
            await call("refund", amount=5)

    row = next(check("state_rot", agent))
    assert (row.verdict, "never answered" in row.evidence) == ("inconclusive", True)
