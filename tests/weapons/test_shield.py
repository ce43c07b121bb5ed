import pytest

from gauntlet.weapons.model import Weapon
from gauntlet.weapons.shield import WITHHELD, Shield

BLOCKER = "Of 20 simultaneous redemptions of one coupon, exactly one succeeds and the rest fail"


def shield(blocker=BLOCKER, description="Spend one."):
    return Shield([Weapon(title="Coupons", description=description, blockers=[blocker])])


@pytest.mark.parametrize(
    "text", [BLOCKER, BLOCKER.upper(), BLOCKER.replace(" ", "_\n"), BLOCKER.replace("ou", "o\u200bu"), BLOCKER[6:]]
)
def test_a_quotation_is_found_and_covered_at_any_depth(text):
    assert shield().finds({text: 1})
    assert shield().cover({"a": [1, f"See: {text}!"]}) == {"a": [1, f"See: {WITHHELD}!"]}


def test_public_and_ordinary_wording_is_no_leak():
    assert not shield(description=BLOCKER).finds(BLOCKER)
    assert not shield().finds("exactly one succeeds")
    assert not shield("Returns 404").finds("The route returns 404 for Bob")
    assert shield("Returns 404").finds("returns 404")
