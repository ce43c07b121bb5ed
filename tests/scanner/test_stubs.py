"""A stub that somebody has finished takes a scan to a write that the explorer could not reach."""

import re

import pytest

from tests.scanner.cinema import Cinema
from tests.scanner.ledgers import row_of
from tests.scanner.notes import USERS


@pytest.mark.trial
async def test_a_finished_stub_is_raced_by_the_next_scan_with_a_read_from_the_document(scan, project, serve, execute):
    stub = project / row_of(await scan(Cinema(), only="/tickets"), "POST /tickets").stub
    url = await serve(Cinema())
    assert (await execute(url, stub, user_headers=USERS)).verdict != "held"
    (kept := project / ".gauntlet/walkthroughs").mkdir()
    (kept := kept / stub.name).write_text(re.sub(r"barcode: .*", 'barcode: "{$unique}-7"', stub.read_text()))
    assert (await execute(url, kept, user_headers=USERS)).verdict == "held"
    assert row_of(await scan(Cinema(), only="/tickets"), "POST /tickets").raced
