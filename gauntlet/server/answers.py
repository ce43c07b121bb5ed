"""Fits answers to a model's context, and says what was left out and how to get it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from gauntlet.engine.result import Result
from gauntlet.engine.summary import mention, untold
from gauntlet.judge.forcing.account import Account
from gauntlet.reports.shortening import clip, plain, shorten, shorten_exchange, size
from gauntlet.server.brief_view import Line

# Clients move an answer of about 50,000 characters to a file, which an agent without Read cannot open.
MAX_ANSWER = 36_000
_PART_LIMITS = (2_000, 600, 120)
_PAGE_PART_LIMITS = (24_000, 6_000, 2_000)
_MOST_WARNINGS = 10
_ALWAYS_SHOWN = ("expected", "actual", "round")
_CLIPS = ((200, 2_000), (100, 600), (50, 300), (25, 200), (10, 200), (3, 100))


def fit_rows(rows: Iterable[Any], room: int) -> list[Any]:
    """As many rows from the start as fit."""
    kept = []
    for row in rows:
        room -= size(row) + 2
        if room < 0:
            break
        kept.append(row)
    return kept


def result_answer(result: Result, **extra: Any) -> dict[str, Any]:
    answer: dict[str, Any] = plain(extra | result.model_dump(exclude={"steps"}))
    for key in ("serial", "interleaving"):
        if found := answer.pop(key):
            answer[key] = clip(found, 20, 400 if key == "interleaving" else 200)
    if forced := answer.pop("forced"):
        answer["forced"] = bounded(forced, "", MAX_ANSWER // 4)
    omitted = []
    answer["goal"], answer["summary"] = shorten(answer["goal"], 1_000), shorten(answer["summary"], 3_000)
    answer["warnings"] = [shorten(warning, 400) for warning in result.warnings[:_MOST_WARNINGS]]
    for assertion in answer["assertions"]:
        if assertion["cause"] is None:
            del assertion["cause"]
        detail = assertion["detail"]
        shown = {key: value for key, value in detail.items() if value is not None or key in _ALWAYS_SHOWN}
        assertion["detail"] = {
            key: shorten(value, 120 if assertion["passed"] else 1_200) for key, value in shown.items()
        }
    if size(answer["assertions"]) > MAX_ANSWER // 3:
        gravest_first = sorted(answer["assertions"], key=lambda each: (each["verdict"] != "violated", each["passed"]))
        answer["assertions"] = fit_rows(gravest_first, MAX_ANSWER // 3)
    answer["races"] = fit_rows(answer["races"], MAX_ANSWER // 8)
    answer["stress"] = fit_rows(answer["stress"], MAX_ANSWER // 8)
    for key, whole in (
        ("stress", result.stress),
        ("warnings", result.warnings),
        ("assertions", result.assertions),
        ("races", result.races),
    ):
        if left_out := len(whole) - len(answer[key]):
            omitted.append(f"{left_out} more {key}; split the plan to see them.")
    steps = plain(result.steps)
    answer["steps"] = _fit_exchanges(steps, MAX_ANSWER - size(answer) - 600)
    if answer["steps"] != steps:
        left_out = len(steps) - len(answer["steps"])
        what = f"{left_out} of {len(steps)} exchanges" if left_out else "The rest of long bodies and headers"
        omitted.append(f"{what}: call read_trace with round={result.witness_round}; limit=1 shows the most of each.")
    return answer | ({"omitted": " ".join(omitted)} if omitted else {})


def brief_answer(result: Result, lines: list[Line]) -> dict[str, Any]:
    """The summary tells of the first assertion that did not hold."""
    answer: dict[str, Any] = result.model_dump(include={"execution_id", "plan_name", "verdict", "witness_round"})
    answer["summary"] = shorten(result.summary, 3_000)
    answer["warnings"] = clip(result.warnings, _MOST_WARNINGS, 400)
    others = (shorten(f"{each.verdict}{_in_round(each.detail.round)}: {mention(each)}", 600) for each in untold(result))
    answer |= {"other_assertions": rows} if (rows := fit_rows(others, MAX_ANSWER // 4)) else {}
    if result.forced and result.forced.account:
        answer["forced_order"] = fit_rows(forced_lines(result.forced.account), MAX_ANSWER // 4)
    # What broke gets its room first, and then what else the assertions read.
    ranked = sorted(range(len(lines)), key=lambda index: (not lines[index].broke, not lines[index].is_judged))
    kept = sorted(ranked[: len(fit_rows((lines[index].text for index in ranked), MAX_ANSWER - size(answer) - 300))])
    answer["steps"], total = [lines[index].text for index in kept], sum(line.exchanges for line in lines)
    if left_out := total - sum(lines[index].exchanges for index in kept):
        answer["omitted"] = f"{left_out} of {total} exchanges: call read_trace with round={result.witness_round}."
    return answer


def forced_lines(account: Account) -> Iterator[str]:
    yield shorten(f"In round {account.round}, A is {account.held}, and B is {account.rival}.", 400)
    for event in account.events:
        rows = f" [{'; '.join(event.rows)}]" if event.rows else ""
        yield f"{'A' if event.racer == 'held' else 'B'}: {shorten(event.text, 300)}{rows}"


def _in_round(number: int | None) -> str:
    return "" if number is None else f" in round {number}"


def _fit_exchanges(exchanges: list[dict[str, Any]], room: int) -> list[dict[str, Any]]:
    for limit in _PART_LIMITS:
        short = [shorten_exchange(exchange, limit) for exchange in exchanges]
        if size(short) <= room:
            return short
    # One of each step and status comes before a second of any, so that the read after a wide race stays.
    seen: dict[Any, int] = {}
    ranks = []
    for exchange in short:
        kind = exchange.get("phase"), exchange["step_index"], (exchange["response"] or {}).get("status_code")
        ranks.append(seen.setdefault(kind, 0))
        seen[kind] += 1
    order = sorted(range(len(short)), key=ranks.__getitem__)
    return [short[index] for index in sorted(order[: len(fit_rows([short[index] for index in order], room))])]


def page_answer(exchanges: list[dict[str, Any]], offset: int, total: int) -> dict[str, Any]:
    whole, room = plain(exchanges), MAX_ANSWER - 400
    shown: list[dict[str, Any]] = []
    for limit in _PAGE_PART_LIMITS:
        shown = fit_rows([shorten_exchange(exchange, limit) for exchange in whole], room)
        if len(shown) == len(whole):
            break
    answer = page_of(shown, offset, total)
    if shown != whole[: len(shown)]:
        answer["omitted"] = "The rest of long bodies and headers: limit=1 shows the most of one exchange."
    return answer


def page_of(exchanges: list[Any], offset: int, total: int) -> dict[str, Any]:
    end = offset + len(exchanges)
    return {"exchanges": exchanges, "next_offset": end if end < total else None, "total": total}


def rows_answer(rows: list[dict[str, Any]], brief_keys: Sequence[str], key: str = "verdict") -> dict[str, Any]:
    """One short row for each plan. Summaries go first, then the rows of plans that held."""
    rows = plain(rows)
    answer: dict[str, Any] = {"results": rows}
    if size(answer) > MAX_ANSWER:
        answer["results"] = rows = [{name: shorten(row[name], 80) for name in brief_keys} for row in rows]
        answer["omitted"] = "Summaries and warnings: read_trace shows any one execution."
    if size(answer) > MAX_ANSWER:
        verdicts = [row[key] for row in rows]
        answer["verdicts"] = {verdict: verdicts.count(verdict) for verdict in sorted(set(verdicts))}
        indexed = [row | {"index": index} for index, row in enumerate(rows)]
        indexed.sort(key=lambda row: (row[key] in ("held", "not_reproduced"), row[key] == "inconclusive"))
        answer["results"] = sorted(fit_rows(indexed, MAX_ANSWER - 500), key=lambda row: row["index"])
        left_out = len(rows) - len(answer["results"])
        answer["omitted"] = f"{left_out} rows, clean ones first; `verdicts` counts all. Ask for fewer to see each."
    return answer


def bounded(answer: Any, how_to_get_more: str, room: int = MAX_ANSWER - 1_000) -> dict[str, Any]:
    """The answer, with its lists and texts cut as little as will fit."""
    fitted: dict[str, Any] = answer
    for items, characters in _CLIPS:
        if size(fitted) <= room:
            break
        fitted = clip(answer, items, characters) | {"omitted": f"Long lists and texts were cut. {how_to_get_more}"}
    return fitted


def list_answer(
    items: Sequence[Any], offset: int, show: Callable[[Any], Any] = lambda item: item, **extra: Any
) -> dict[str, Any]:
    """A page of a list. Structured content must be an object, and MCP's custom is to call the list `result`."""
    room = MAX_ANSWER - size(extra) - 300
    rows = fit_rows((bounded(show(item), "", room - 1_000) for item in items[offset:]), room)
    end = offset + len(rows)
    more = {"next_offset": end, "omitted": f"{len(items) - end} more: call again with offset={end}."}
    return {"result": rows} | extra | (more if end < len(items) else {})


def clearance_answer(final: dict[str, Any]) -> dict[str, Any]:
    mend = "assemble_run_report has each weapon's whole report."
    if size(final) > MAX_ANSWER - 1_000:
        reports = [
            report | {"risk_report": {key: report["risk_report"][key] for key in ("risk_level", "summary")}}
            for report in final["per_weapon_reports"]
        ]
        reports.sort(key=lambda report: ("block", "conditional", "pass").index(report["clearance"]["recommendation"]))
        final = final | {"per_weapon_reports": reports, "omitted": f"Most of each risk report. {mend}"}
    return bounded(final, mend)
