import pytest

from gauntlet.errors import InputError
from gauntlet.plan.documents import parse, read_text


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[no, 2026-01-02, 01234, 12:30, 1.5, true, ~]", [["no", "2026-01-02", "01234", "12:30", 1.5, True, None]]),
        ("a: 1\n---\n---\nb: 2", [{"a": 1}, {"b": 2}]),
        ("a: &x {p: 1, q: 1}\nb: {q: 2, <<: *x}", [{"a": {"p": 1, "q": 1}, "b": {"p": 1, "q": 2}}]),
        ("é: {id}\nb: [{ $unique }]", [{"é": "{id}", "b": ["{$unique}"]}]),
        ("😀éééé: {n: }\r\nb: {n}\r\nc: 1", [{"😀éééé": {"n": None}, "b": "{n}", "c": 1}]),
        ('{"<<": 1,\t"a": "\\ud83d\\ude00"}', [{"<<": 1, "a": "😀"}]),
        ("# nothing", []),
    ],
)
def test_values_are_read_as_meant(text, values):
    assert [document.value for document in parse(text, "f")] == values


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings_and_crlf(tmp_path, encoding):
    (tmp_path / "f").write_bytes("a: é\r\nb: |\r\n  x\r\n".encode(encoding))
    assert parse(read_text(tmp_path / "f"), "f")[0].value == {"a": "é", "b": "x\n"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "f:2: .*twice, first on line 1"),
        ('{"a": 1,\n"a": 2}', "f:2: .*twice"),
        ("a: 1\nb: {path: /t/{id}}", "f:2: .*quotes"),
        ("a: !!python/object x", "f:1: .*tags"),
        ("a: &x [*x]", "f:1: .*anchor"),
        ("a: 1\nb: \x01", "f:2: .*control"),
        ("[" * 100, "levels deep"),
        ("[" * 5000, "f:1: .*(depth|deep)"),
        ("a:\n\tb: 1", "f:2: .*tab"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70)), "levels deep"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, "f")
