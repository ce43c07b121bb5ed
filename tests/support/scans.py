"""Results of scans, written out around real executions."""

from datetime import UTC, datetime

import yaml

import gauntlet
from gauntlet.demo import PLANS
from gauntlet.scanner.result import AcceptedFinding, AccessRow, OperationRow, ScanFinding, ScanResult, WriteCounts


def scan_result(**fields):
    usual = {"scan_id": "sc_0123456789abcdef", "verdict": "held", "summary": "Reached 4 of 6 writes."}
    usual |= {"url": "http://127.0.0.1:8000", "owner": "alice", "other": "bob", "seconds": 12.3}
    usual["gate"] = fields.get("verdict", "held")
    return ScanResult(**usual | {"started_at": datetime.now(UTC).isoformat(timespec="microseconds")} | fields)


async def scan_of_the_demo(url):
    """Two findings, a lead and an accepted one. Their executions are in the store, and the scan is not."""

    async def seen(plan, number, anomaly, operations, summary, kind=ScanFinding, **more):
        written = yaml.safe_load((PLANS / f"{plan}.yaml").read_text()) | {"rounds": 4}
        cited = (await gauntlet.execute_plan(url, written)).execution_id
        return kind(id=number, anomaly=anomaly, operations=operations, summary=summary, execution_id=cited, **more)

    edits, known = ["PATCH /tasks/{id}", "DELETE /tasks/{id}"], {"reason": "Names are cosmetic.", "until": "2031-01-01"}
    return scan_result(
        verdict="violated",
        url=url,
        findings=[
            await seen("double_patch", "F1", "wrong_state", edits, "One of two edits is lost."),
            await seen("non_owner_write", "F2", "foreign_write", ["PUT /tasks/{id}"], "Bob overwrites a task."),
        ],
        leads=[await seen("double_spend", "L1", "overrun", ["POST /wallets/{id}/withdraw"], "It paid twice, once.")],
        accepted=[
            await seen(
                "duplicate_create", "A1", "duplicate", ["POST /projects"], "Made twice.", AcceptedFinding, **known
            )
        ],
        operations=[
            OperationRow(operation="PATCH /tasks/{id}", reached=True, raced=True),
            OperationRow(operation="POST /pages", reached=True, reason="There was no time left."),
            OperationRow(operation="GET /orders/{id}", reached=False, reason="Nothing makes an order."),
            OperationRow(operation="POST /orders", reached=False, reason="422: no such sku", hint="values: {sku: ...}"),
            OperationRow(operation="DELETE /tasks", reached=False, reason="It is a bulk write.", left_alone=True),
        ],
        access=[
            AccessRow(
                operation="GET /tasks/{id}",
                owner="200",
                other="403",
                anonymous="401",
                swaps={"list_id": "404"},
                roles={"auditor": "200"},
                untried="bob got 503",
            ),
            AccessRow(operation="PUT /tasks/{id}", owner="200", other="200", anonymous=None),
        ],
        writes=WriteCounts(total=6, left_alone=1, reached=4, raced=3, out_of_time=1),
        left_behind={"POST /wallets": 12},
        warnings=["The document has a remote $ref."],
    )


def hostile_scan(text):
    """With `text` wherever a document or a service has a say. Its execution is not in the store."""
    said = {"id": "F1", "anomaly": text, "operations": [text, text], "summary": text, "execution_id": "ex_lost"}
    row = {"operation": f"POST /{text}", "reached": False, "reason": text, "hint": text}
    return scan_result(
        verdict="violated",
        summary=text,
        findings=[ScanFinding(**said, plan_file=text)],
        leads=[ScanFinding(**said)],
        accepted=[AcceptedFinding(**said, reason=text, until=text)],
        operations=[OperationRow(**row), OperationRow(**row, left_alone=True)],
        access=[
            AccessRow(
                operation=text,
                owner=text,
                other=text,
                anonymous=text,
                swaps={text: text},
                roles={text: text},
                untried=text,
            )
        ],
        left_behind={text: 1},
        warnings=[text],
    )
