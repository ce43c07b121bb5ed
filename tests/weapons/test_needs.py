import jsonschema
import pytest
import yaml

from gauntlet.reports.schemas import schema_of
from gauntlet.weapons.loader import CATALOGUE, load_weapons
from gauntlet.weapons.needs import needs_in

WORDINGS = {
    "Of 20 simultaneous requests one succeeds": ["race"],
    "Two checkouts sent at once make one order": ["race"],
    "When a DELETE races with an edit, it stays gone": ["race"],
    "Parallel writes are all kept": ["race"],
    "Writes made at the same time are all kept": ["race"],
    "When 10 requests are fired together, one gets 200": ["race"],
    "A double-click on Pay makes one order": ["race"],
    "A burst of 20 redemptions gives one 200": ["race"],
    "Two overlapping PATCH requests both show": ["race"],
    "Setting two fields at once in one PATCH gives 200": [],
    "A user has at most 3 concurrent sessions": [],
    "A booking at the same time as an existing booking gets 409": [],
    "Bob cannot read Alice\u2019s note": ["two_users"],
    "User B gets 404 for user A's invoice": ["two_users"],
    "Only the owner can delete a note": ["two_users"],
    "Anyone but the author gets 403": ["two_users"],
    "A list has only the owner's notes": [],
    "An unauthenticated stranger gets 401": [],
    "Another user-agent gets 200 too": [],
    "At 100 req/s no answer is a 5xx": ["load"],
    "A revoked token gets 401 at once": [],
    "A retry that is not concurrent gets 200": [],
    "A trace id and a grace period are shown": [],
    "Another user's GET gets 403": ["two_users"],
    "A non-owner gets 403": ["two_users"],
    "A stranger cannot close a ledger": ["two_users"],
    "Nobody can read someone else's mail": ["two_users"],
    "A stranger without credentials gets 401": [],
    "A transfer to another account lowers the balance": [],
    "When two users CONCURRENTLY claim it, one wins": ["race", "two_users"],
    "Under sustained load no answer is a 5xx": ["load"],
    "Under heavy load the count is right": ["load"],
    "At 200 requests a second, p95 is under 100 ms": ["load"],
    "After a page load the payload is the same": [],
    "The 11th of 10 requests per second gets 429": [],
}


@pytest.mark.parametrize("blocker", WORDINGS)
def test_what_a_wording_needs(blocker):
    assert needs_in(blocker) == WORDINGS[blocker]


def load(tmp_path, blockers):
    (tmp_path / "w.yaml").write_text(f"title: t\ndescription: d\nblockers:\n{blockers}")
    return load_weapons(tmp_path, "w.yaml")


@pytest.mark.parametrize(
    "written",
    [
        "  - text: It says: {ok} to #1\n    needs: [race]\n",
        "- text: It says:\n    {ok} to #1\n  needs: race  # why\n",
        "  - needs:\n      - race\n    text: It says: {ok} to #1\n",
        "  - text: It says: {ok} to #1\n    needs:\n    - race\n",
        "  - text: >-\n      It says: {ok}\n      to #1\n    needs: [race]\n",
        '  - {text: "It says: {ok} to #1", needs: [race]}\n',
        "  - text: It says: {ok} to #1\r\n\r\n    # why\r\n    needs: [race]\r\n",
    ],
)
def test_a_blocker_may_state_its_needs(tmp_path, written):
    weapon = load(tmp_path, written).get("w")
    assert (weapon.blockers, weapon.needs(0)) == (["It says: {ok} to #1"], ["race"])


def test_stated_needs_replace_the_wordings_and_a_sentence_may_begin_with_text(tmp_path):
    weapon = load(tmp_path, "  - text: A race is listed\n    needs: []\n  - text: a race gets 200\n").get("w")
    assert weapon.blockers == ["A race is listed", "text: a race gets 200"]
    assert weapon.whole_view()["needs"] == [[], ["race"]]


@pytest.mark.parametrize(
    ("line", "said"), [("needs: [races]", "'race', 'two_users' or 'load'"), ("need: race", "needs")]
)
def test_a_wrong_need_breaks_the_weapon(tmp_path, line, said):
    (broken,) = load(tmp_path, f"  - text: It gets 200\n    {line}\n").broken
    assert (broken.line, said in broken.cause) == (5, True)


def test_the_catalogue_states_every_need(tmp_path):
    for weapon in load_weapons(tmp_path, "builtin").weapons.values():
        for blocker, stated in zip(weapon.blockers, weapon.stated_needs, strict=True):
            assert set(needs_in(blocker)) <= set(stated or ()), blocker
    jsonschema.validate(yaml.safe_load((CATALOGUE / "limit_overrun.yaml").read_text()), schema_of("weapon"))
