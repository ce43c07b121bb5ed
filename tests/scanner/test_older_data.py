import pytest

from tests.scanner.minefield import Minefield
from tests.scanner.ownership.flawed import Letters
from tests.scanner.ownership.miniature import route

SEEDS = [*range(2), *(pytest.param(seed, marks=pytest.mark.trial) for seed in range(2, 20))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.trial
async def test_no_older_row_ever_changes(scan, seed):
    service = Minefield(seed)
    before = service.older_data()
    result = await scan(service)
    assert service.older_data() == before
    assert (result.harm, result.findings) == ([], [])
    raced = {each.operation for each in result.operations if each.raced}
    assert {"PATCH /widgets/{id}", "DELETE /widgets/{id}"} <= raced, result.operations


@pytest.mark.trial
async def test_the_same_service_is_harmed_once_its_data_is_called_disposable(scan):
    service = Minefield(1)
    before = service.older_data()
    await scan(service, disposable=True)
    assert service.older_data() != before


async def test_a_count_of_the_scans_own_reads_is_not_blamed_on_a_write(scan, no_races):
    class Counted(Letters):
        @route("GET /letters/{id}")
        def letter(self, user, key):
            row = self.get("letters", key, user)
            row["views"] = row.get("views", 0) + 1
            return row

    service = Counted()
    service.add("letters", 1000, title="Older", views=0)
    assert (await scan(service)).harm == []
