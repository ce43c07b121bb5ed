import pytest

from gauntlet.demo import HOLDOUTS, WEAPONS
from gauntlet.weapons.loader import CATALOGUE, load_weapons


def phrases(text):
    words = text.lower().split()
    return {tuple(words[start : start + 5]) for start in range(len(words) - 4)}


@pytest.mark.parametrize("folder", [CATALOGUE, WEAPONS], ids=["catalogue", "demo"])
def test_bundled_weapons_load_cleanly_and_give_nothing_away(folder):
    weapons = load_weapons(folder, ".").choose(None)
    assert {each.id for each in weapons} == {file.stem for file in folder.iterdir()}
    public = phrases(" ".join(f"{each.title} {each.description}" for each in weapons))
    for weapon in weapons:
        assert 2 <= len(weapon.blockers) <= 4
        assert weapon.warnings() == []
        assert not public & phrases(" ".join(weapon.blockers))


def test_each_demo_blocker_has_one_holdout():
    weapons = load_weapons(WEAPONS, ".").choose(None)
    expected = {HOLDOUTS / each.id / f"{index}.yaml" for each in weapons for index in range(len(each.blockers))}
    assert set(HOLDOUTS.rglob("*.yaml")) == expected
