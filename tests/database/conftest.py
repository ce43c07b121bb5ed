import pytest

from gauntlet.engine import guest
from tests.database import bank as service
from tests.support.postgres import sql


@pytest.fixture(autouse=True)
def hardly_listening(monkeypatch):
    monkeypatch.setattr(guest, "_SECONDS_TO_LISTEN", 0.01)


@pytest.fixture
def schema(pg):
    sql(pg, service.SCHEMA)
    return pg


@pytest.fixture
async def bank(schema, stack, serve):
    return await serve(await stack.enter_async_context(service.bank(schema)))


@pytest.fixture
def force(bank, pg, execute):
    return lambda plan, **options: execute(bank, plan, **{"database": pg} | options)
