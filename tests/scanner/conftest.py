import pytest

import gauntlet
from gauntlet.database import rewinding
from gauntlet.engine import guest
from gauntlet.scanner import confirming, schedule
from gauntlet.scanner.explorer import homes
from gauntlet.scanner.ownership.audit import OwnershipAudit
from tests.scanner import tills
from tests.scanner.notes import USERS

# Far more than any of these takes: a scan ends when it has nothing left to try.
BUDGET = 90


@pytest.fixture
def scan(project, serve):
    async def run(service, **options):
        return await gauntlet.scan(await serve(service), **{"user_headers": USERS, "budget": BUDGET} | options)

    return run


@pytest.fixture(autouse=True)
def fewer_rounds(monkeypatch):
    """The bugs here show in nearly every round, and the services do their work at once."""
    monkeypatch.setattr(schedule, "_MORE_BURSTS", 2)
    monkeypatch.setattr(confirming, "SECONDS_TO_SETTLE", 0.1)
    monkeypatch.setitem(homes._PAUSE, "wait_ms", 1)


async def _nothing(*_):
    pass


@pytest.fixture
def only_strangers(monkeypatch):
    monkeypatch.setattr(schedule.Schedule, "run", _nothing)


@pytest.fixture
def no_races(monkeypatch, only_strangers):
    monkeypatch.setattr(OwnershipAudit, "run", _nothing)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path, monkeypatch):
    """A database of tills."""
    monkeypatch.setattr(guest, "_SECONDS_TO_LISTEN", 0.01)
    monkeypatch.setattr(rewinding, "_SECONDS_TO_WATCH", 0.01)
    url = f"sqlite:///{tmp_path}/tills.db" if request.param == "sqlite" else request.getfixturevalue("pg")
    tills.create(url)
    return url
