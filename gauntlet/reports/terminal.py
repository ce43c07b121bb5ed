"""Results for a terminal. Everything from a plan or a service goes through `safe`, and stays text."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gauntlet.engine.result import Result
from gauntlet.engine.stress.report import StressReport
from gauntlet.engine.summary import count_of, describe, untold
from gauntlet.judge.forcing.account import Account
from gauntlet.judge.verdicts import Verdict
from gauntlet.plan.jsonvalue import brief
from gauntlet.runs.replaying import Replayed

STYLES = {"held": "green", "violated": "red", "inconclusive": "yellow"}
REPLAY_VERDICTS: dict[str, Verdict] = {
    "reproduced": "violated",
    "not_reproduced": "held",
    "inconclusive": "inconclusive",
}
CLEARANCE_VERDICTS: dict[str, Verdict] = {"block": "violated", "pass": "held", "conditional": "inconclusive"}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TIMELINE_WIDTH = 20
_MOST_ALIKE, _LONGEST_STATEMENT = 3, 170
_VALUED = ("body", "header", "distinct")


def safe(text: str, style: str = "") -> Text:
    return Text(_UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text), style)


def safe_lines(text: str, style: str = "") -> Text:
    return Text("\n").join(safe(line, style) for line in text.split("\n"))


def headline(word: str, style: str, title: str) -> Text:
    return Text.assemble((f"{word.upper():<14} ", f"bold {style}"), safe(title, "bold"))


def print_result(console: Console, result: Result, *, evidence: bool = True) -> None:
    console.print(headline(result.verdict, STYLES[result.verdict], result.plan_name))
    lines: list[RenderableType] = [safe(result.summary)]
    lines += [safe(_load_figures(block), "dim") for block in result.stress if block.requests]
    lines += [safe(f"Warning: {warning}", "yellow") for warning in result.warnings]
    if evidence and result.verdict != "held":
        account = result.forced.account if result.forced else None
        lines += [
            safe(f"{each.verdict}: {each.name}: {describe(each)}", STYLES[each.verdict])
            for each in untold(result)
            if each.verdict == "violated"
        ]
        lines += [
            safe(f"{race.lanes} lanes released within {race.release_spread_us:g} µs ({race.sync}).", "dim")
            for race in result.races
            if race.rounds_overlapped and race.release_spread_us is not None and not account
        ]
        if account:
            lines += [Text(""), two_columns(account), Text("")]
        if result.stress:
            lines += _sampled_timeline(result, console.options.ascii_only)
        elif result.steps:
            steps = sorted(result.steps, key=lambda each: each["sent_ns"]) if result.interleaving else result.steps
            lines.append(timeline(steps, ascii_only=console.options.ascii_only))
    console.print(Padding(Group(*lines), (0, 0, 1, 2), expand=False))


def two_columns(account: Account) -> Table:
    """Shows a forced order from top to bottom, with the held racer on the left."""
    table = Table(box=box.MINIMAL, pad_edge=False, show_edge=False, expand=True, title_justify="left")
    table.title = Text(f"The forced order of round {account.round}", "dim")
    for label in (account.held, account.rival):
        table.add_column(safe(label), ratio=1, overflow="fold")
    for event in account.events:
        said = safe(
            textwrap.shorten(event.text, _LONGEST_STATEMENT, placeholder=" …"),
            "" if event.kind == "write" else "yellow",
        )
        cell = Text("\n").join([said, *(safe(f"  {row}", "cyan") for row in event.rows)])
        table.add_row(*((cell, "") if event.racer == "held" else ("", cell)))
    return table


def _load_figures(block: StressReport) -> str:
    answers = [f"{times:,} x {answer}" for answer, times in (block.statuses | block.errors).items()]
    latencies = {"p50": block.p50, "p95": block.p95, "p99": block.p99, "max": block.max}
    shortfalls = {"late": block.late_arrivals, "missed": block.missed_arrivals, "abandoned": block.abandoned_iterations}
    parts = (
        answers,
        [f"{name} {value:,.1f} ms" for name, value in latencies.items() if value is not None],
        [f"{times:,} {name}" for name, times in shortfalls.items() if times],
    )
    return f"{block.step or f'Step {block.step_index}'}: {'; '.join(', '.join(part) for part in parts if part)}."


def _sampled_timeline(result: Result, ascii_only: bool) -> list[RenderableType]:
    """Of each stress block: the first of each answer, the slowest, and the first that has a violating value."""
    culprits = [each.detail.actual for each in result.assertions if each.verdict == "violated" and each.kind in _VALUED]
    hidden: set[int] = set()
    for block in result.stress:
        sample = [each for each in result.steps if each["step_index"] == block.step_index and not each.get("phase")]
        sample.sort(key=lambda each: each["sent_ns"])
        shown = list({(each["step"], _status(each)): each for each in reversed(sample)}.values())
        shown += sorted(sample, key=lambda each: each["finished_ns"] - each["sent_ns"])[-1:]
        for value in culprits:
            shown += [each for each in sample if _holds([each["response"], each.get("response_headers")], value)][:1]
        hidden |= set(map(id, sample)) - set(map(id, shown))
    steps = sorted((each for each in result.steps if id(each) not in hidden), key=lambda each: each["sent_ns"])
    note = Text("Only a sample of the load's exchanges is shown.", "dim")
    return [timeline(steps, ascii_only=ascii_only), note] if steps else []


def _holds(tree: Any, value: Any) -> bool:
    parts = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    return tree == value or any(_holds(part, value) for part in parts)


def _status(exchange: dict[str, Any]) -> str:
    return str(exchange["response"]["status_code"] if exchange["response"] else exchange["outcome"])


def print_totals(console: Console, results: Sequence[Result]) -> None:
    verdicts = Counter[str](result.verdict for result in results)
    parts = [Text(f"{verdicts[verdict]} {verdict}", style) for verdict, style in STYLES.items() if verdicts[verdict]]
    console.print(Text.assemble(f"{count_of(len(results), 'plan')}: ", Text(", ").join(parts)))


def print_replays(console: Console, replays: Sequence[Replayed]) -> None:
    for each in replays:
        rounds = count_of(each.result.rounds.run if each.result else 0, "round")
        title = f"{each.finding.finding.issue} ({rounds})"
        title = f"{each.weapon_id} {each.finding.index}: {title}" if each.weapon_id else title
        console.print(headline(each.replay.replace("_", " "), STYLES[REPLAY_VERDICTS[each.replay]], title))
        if now := each.result and each.result.rounds:
            hits = f"Hits: {each.finding.hits} of {each.rounds_before} before, {now.violated} of {now.run} now."
            console.print(Padding(Text(hits, "dim"), (0, 0, 0, 2), expand=False))
        if each.note or each.replay != "not_reproduced":
            console.print(Padding(safe(each.summary), (0, 0, 0, 2), expand=False))
    if not replays:
        console.print("The run has no findings, so nothing was replayed.")


def print_clearance(console: Console, final: dict[str, Any]) -> None:
    table = Table(box=None, show_header=False, pad_edge=False)
    for report in final["per_weapon_reports"]:
        word = report["clearance"]["recommendation"]
        table.add_row(
            Text(word, STYLES[CLEARANCE_VERDICTS[word]]),
            safe(report["weapon_id"]),
            safe(report["risk_report"]["summary"]),
        )
        for each in report["risk_report"]["not_applicable"]:
            table.add_row("", "", safe(f"Blocker {each['blocker_index']} does not apply: {each['reason']}"))
        for each in report["risk_report"]["dismissed"]:
            table.add_row("", "", safe(f"Dismissed {each['execution_id']}: {each['reason']}"))
    for each in final["scan_findings"]:
        state = Text("accepted", "dim") if "accepted" in each else Text("finding", STYLES["violated"])
        table.add_row(state, "scan", safe(f"{each['anomaly']}: {each['operations'][0]}"))
    word = final["final_recommendation"]
    console.print(table, Text.assemble(("Clearance: ", "bold"), (word, f"bold {STYLES[CLEARANCE_VERDICTS[word]]}")))


def timeline(exchanges: list[dict[str, Any]], *, ascii_only: bool = False) -> Table:
    """One row for each exchange of a round, with a bar from its sending to its end."""
    start = min(exchange["sent_ns"] for exchange in exchanges)
    span = max(1, max(exchange["finished_ns"] for exchange in exchanges) - start)
    table = Table(box=None, pad_edge=False, header_style="dim", padding=(0, 1, 0, 0))
    for title in ("user", "request", f"0 to {span / 1e6:.1f} ms", "", "answer"):
        table.add_column(title, no_wrap=True, overflow="crop" if ascii_only else "ellipsis")
    alike: Counter[tuple[Any, ...]] = Counter()
    for exchange in exchanges:
        request, response = exchange["request"], exchange["response"]
        status = _status(exchange)
        kind = exchange.get("phase"), exchange["step_index"], exchange["lane"], request["method"], status
        alike[kind] += 1
        if alike[kind] > _MOST_ALIKE and exchange["copy"]:
            continue
        first, last = ((exchange[key] - start) * (_TIMELINE_WIDTH - 1) // span for key in ("sent_ns", "finished_ns"))
        bar = Text((" " * first + ("#" if ascii_only else "━") * max(1, last - first)).ljust(_TIMELINE_WIDTH), "cyan")
        body = brief(response["body"], 200) if response and response["body"] != "" else ""
        status += f" after {exchange['attempts']}" if exchange.get("attempts", 1) > 1 else ""
        table.add_row(
            safe(exchange["user"][:12]),
            safe(_clip(f"{request['method']} {request['path']}", 32)),
            bar,
            Text(status, "bold"),
            safe(body, "dim"),
        )
    table.columns[-1].ratio, table.expand = 1, True
    if hidden := len(exchanges) - table.row_count:
        table.add_row("", Text(f"and {hidden} more like these", "dim"))
    return table


def _clip(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 13]}...{text[-10:]}"
