from gauntlet.cli.init import STARTERS
from gauntlet.plan.config import load_config
from gauntlet.weapons.loader import load_weapons
from tests.support.command import gauntlet


async def test_what_init_writes_loads(project):
    assert (await gauntlet("init")).returncode == 0
    assert (project / ".gauntlet/config.yaml").exists()
    assert not load_config(project).allow_hosts
    assert {each.id for each in load_weapons(project).choose(None)} == set(STARTERS)


async def test_init_overwrites_nothing(project):
    (project / ".gauntlet/weapons").mkdir()
    mine = [project / ".gauntlet" / name for name in ("config.yml", "weapons/lost_update.yaml")]
    for file in mine:
        file.write_text("# mine")
    assert (await gauntlet("init", "--all")).returncode == 0
    assert [file.read_text() for file in mine] == ["# mine"] * 2
    assert not (project / ".gauntlet/config.yaml").exists()


async def test_a_listing_or_an_unknown_weapon_writes_nothing(project):
    assert "write_skew" in (await gauntlet("init", "--list")).stdout
    assert (await gauntlet("init", "--weapon", "lost_updat")).returncode == 2
    assert list((project / ".gauntlet").iterdir()) == []
