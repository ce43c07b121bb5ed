import pytest

from gauntlet.errors import InputError
from gauntlet.weapons.loader import load_weapons

HEAD = "title: Coupons\ndescription: Spend one.\nblockers:\n"
GOOD = HEAD + "  - Status: 409 for café #2\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_weapons(tmp_path, ".")

    return write_and_load


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("The answer is: 409", None),
        ("Order #5 stays", None),
        ("Order # 5 stays", None),
        ('"paid" stays "true"', None),
        ("{id} isn't \\ listed", None),
        ("It stays # a comment", "It stays"),
        ('"It: stays # here"', "It: stays # here"),
        ("It stays:\n    as it was", "It stays: as it was"),
        (">-\n    It stays\n    put", "It stays put"),
    ],
)
def test_a_blocker_is_a_sentence(load, written, read):
    assert load({"a.yaml": f"{HEAD}  - {written}\n  - Next\n"}).get("a").blockers == [read or written, "Next"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_loads_however_it_was_saved(load, encoding, newline):
    arsenal = load({"One Coupon.YML": GOOD.replace("\n", newline).encode(encoding)})
    assert arsenal.get("one_coupon").blockers == ["Status: 409 for café #2"]


def test_a_broken_document_hides_no_neighbour(load):
    arsenal = load({"a.yaml": f"{GOOD}---\nid: b\n{GOOD}---\nid: c\ntitle: Half\n"})
    assert [each.id for each in arsenal.choose(["a", "b"])] == ["a", "b"]
    assert [each.id for each in arsenal.broken] == ["c"]


def test_a_duplicate_id_is_refused(load):
    with pytest.raises(InputError, match=r"b\.yaml:1: another weapon has the id a"):
        load({"a.yaml": GOOD, "b.yaml": f"id: a\n{GOOD}"}).get("a")


@pytest.mark.parametrize("text", ["", "blockers: [SECRET", "blockers: SECRET", GOOD + "SECRET: 1", b"SECRET \xff"])
def test_a_broken_file_hides_no_other_and_is_not_quoted(load, text):
    arsenal = load({"a.yaml": text, "b.yaml": GOOD})
    (broken,) = arsenal.broken
    assert arsenal.get("b").title == "Coupons"
    assert broken.notice.startswith("a.yaml:")
    assert "SECRET" not in broken.notice + repr(arsenal)
    with pytest.raises(InputError):
        arsenal.choose(None)


@pytest.mark.parametrize("path", [None, "absent", "a\0b"])
def test_a_wrong_path_is_an_error(tmp_path, path):
    with pytest.raises(InputError, match="no weapons at"):
        load_weapons(tmp_path, path)
