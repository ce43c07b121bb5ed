from gauntlet.store.project import Project
from gauntlet.store.pruning import Pruned, prune
from tests.support.command import gauntlet
from tests.support.loop import VIOLATED, finding, playing


async def test_only_old_executions_that_nothing_cites_go(project):
    async with playing(project) as loop:
        await loop.attack()
        await loop.record(finding(await loop.execute(VIOLATED)))
        await loop.hold_all()
        await loop.execute()
        before = await loop.report()
        with Project(project) as opened:
            assert prune(opened.database, 0.01) == Pruned()
            assert prune(opened.database, 0, dry_run=True) == Pruned(executions=1)
            assert (await gauntlet("prune", "--days", 0)).stdout == "Executions pruned: 1\n"
            with opened.database.reading() as connection:
                assert connection.execute("SELECT count(*) FROM executions").fetchone()[0] == 4
                assert connection.execute("SELECT count(DISTINCT execution) FROM exchanges").fetchone()[0] == 4
        assert await loop.report() == before


def test_it_creates_no_store(project):
    with Project(project) as opened:
        assert prune(opened.database, 0) == Pruned()
        assert not opened.database.path.exists()
