"""What expressions mean, as tables of what is true and what cannot be decided."""

import itertools
import math

import pytest

from gauntlet.plan.cel import compile_expression
from gauntlet.plan.patterns import Undecidable

DATA = {
    "one": 1,
    "zero": 0,
    "nan": math.nan,
    "nans": [float("nan"), float("nan")],
    "big": 2**70 + 1,
    "huge": 10**400,
    "none": None,
    "half": "\ud800",
    "word": "maybe",
    "row": {"a": 1, "b": None, "if": 2},
}
LEAP = "timestamp('2024-02-29T23:30:15.25Z')"


def evaluate(text):
    return compile_expression(f"has(vars.one) ? ({text}\n) : false").evaluate({}, DATA)


TRUTHS = [
    # Literals
    "0x1F == 31 && 007 == 7 && 3u == 3 && .5 == 0.5 && 1E+3 == 1000 && 3 -1 == 2 && --1 == 1",
    r"""'\x41\X41\101\u0041\U00000041' == "AAAAA" && size('\a\b\f\n\r\t\v\\\?\"\'\`') == 12""",
    r"""r'\d\' == '\\d\\' && '''a'b''' == "a'b" && R'''\n''' == '\\n' && '//' != '' // a comment""",
    "'''a\nb''' == 'a\\nb' && '' == \"\"",
    r"b'\xff\377é' == b'\xff\xff\xc3\xa9' && size(br'\n') == 2 && bytes('é') == b'é'",
    "[1, 2,] == [1, 2] && {'a': 1,} == {'a': 1.0} && size({true: 1, 1: 2}) == 2",
    # Precedence
    "1 + 2 * 3 == 7 && 10 - 3 - 2 == 5 && 1 < 2 == true && -1.max(2) == 2",
    "true || false && false",
    "(false ? 1 : true ? 2 : 3) == 2",
    # Numbers
    "40.0 + 60 == 100 && 7 / 2 == 3 && -7 / 2 == -3 && -7 % 2 == -1 && 7 / 2.0 == 3.5 && -5.5 % 2 == -1.5",
    "vars.big == 1180591620717411303425 && vars.big != 1180591620717411303424 && vars.big > double(vars.big)",
    "vars.huge > 1e308 && vars.huge / (vars.huge / 10) == 10 && 1u - 2u == -1",
    "1 / 0.0 > 1e308 && -1 / 0.0 < -1e308 && 0.0 / 0 != 0.0 / 0",
    "[7, 8][1.0] == 8 && 2.0 in [2] && 1 in [1.0] && {1: 'a'}[1.0] == 'a'",
    # Equality
    "true != 1 && !(true in [1]) && !(0 in [false]) && [true] != [1] && !(true in {1: 2}) && '1' != 1",
    "[] != {} && null != false && 1 != [1] && [1] != [1, 1] && {'a': 1} != {'b': 1} && !(null in vars.row)",
    "vars.nan != vars.nan && !(vars.nan in [vars.nan]) && [vars.nan] == [vars.nans[0]] && !(vars.nan < 1)",
    "distinct([1, 1.0, true, [1], [1.0], [true]]) == [1, true, [1], [true]] && size(distinct(vars.nans)) == 1",
    "size(distinct([{'a': 1, 'b': 2}, {'b': 2.0, 'a': 1}])) == 1",
    # Errors that do not matter
    "(vars.row.z || true) && (true || vars.row.z) && !(vars.row.z && false) && (vars.one || true)",
    "[0, 1].exists(x, 1 / x == 1) && ![0, 1].all(x, 1 / x == 2) && (true ? true : vars.row.z)",
    # Fields and macros
    "{'content-type': 1}.`content-type` == 1 && {'/a b.c': {'in': 2}}.`/a b.c`.`in` == 2 && vars.`row`.`a` == 1",
    "has({'a.b': 1}.`a.b`) && !has({'a': {'b': 1}}.`a.b`)",
    "has(vars.row.b) && !has(vars.row.z) && vars.row.if == 2 && 'a' in vars.row && vars.row['a'] == 1",
    "[1, 2, 3].map(x, x > 1, x * 2) == [4, 6] && [1, 2].filter(x, x > 1) == [2] && [].all(x, false)",
    "[1, 2].exists_one(x, x == 1) && ![1, 1].existsOne(x, x == 1)",
    "vars.row.filter(k, k != 'if') == ['a', 'b'] && {true: 1}.map(k, k) == [true]",
    "[[1, 2]].all(x, x.all(x, x > 0) && size(x) == 2) && [1].all(int, int == 1) && [2].all(vars, vars == 2)",
    "[1, 2].map(x, [10].map(y, x + y).map(z, z + x)) == [[12], [14]]",
    # Text
    "size('é😀') == 2 && size(vars.half) == 1 && 'ab'.contains('b') && 'ab'.startsWith('a') && 'ab'.endsWith('b')",
    r"'ab'.matches('b$') && !'ab\n'.matches('b$') && 'ab\n'.matches('(?m)b$') && matches('$$\n', r'[$]\$')",
    r"'é'.matches(r'^[\x{e9}]$') && !'é'.matches('[[:alpha:]]') && 'a['.matches('^[[:alpha:][:punct:]]+$')",
    "'b'.matches('[a-z&&[^a]]') && !'a'.matches('[a-z&&[^a]]') && 'a&&b'.matches('a&&[b]')",
    f"string(int('{'9' * 4400}') + 1).size() == 4401",
    "'a,b,c'.split(',', 2) == ['a', 'b,c'] && split('abc', '', 2) == ['a', 'bc'] && 'a'.split(',', 0) == []",
    "''.split(',') == [''] && ''.split('') == [] && 'a,b'.split(',', -1) == ['a', 'b']",
    "'ÉA'.lowerAscii() == 'Éa' && upperAscii('éa') == 'éA' && ' a '.trim() == 'a'",
    # Aggregates
    "sum([]) == 0 && [1, 2.5].sum() == 3.5 && sum(1, 2) == 3 && sum([duration('1s')]) == duration('1s')",
    "min(2, 1.5) == 1.5 && ['a', 'b'].max() == 'b' && min(3) == 3 && max([1], [1, 0]) == [1, 0]",
    "sort([2, 1.5, 1]) == [1, 1.5, 2] && sort([[2, {}], [1, null]])[0][0] == 1 && sort(vars.row)[2] == 'if'",
    # Conversions and types
    "int('-12') == -12 && int(-1.9) == -1 && uint('1') == 1 && double('1e3') == 1000 && dyn(1) == 1",
    "bool('true') && !bool('0') && bool(true) && string(true) == 'true' && string(null) == 'null'",
    "string(60.0) == '60' && string(1e-7) == '0.0000001' && string(vars.nan) == 'NaN' && string(b'a') == 'a'",
    "type(1) == int && type(1u + 1u) == uint && type(1.0) == double && type(null) == null_type && type(int) == type",
    "type(vars.big) == int && type(vars.row) == map && type([]) == list && type(true) == bool && int != 'int'",
    # Times
    f"{LEAP} == timestamp('2024-03-01T00:30:15.25+01:00') && {LEAP} + duration('1ns') > {LEAP}",
    f"{LEAP} - timestamp('2024-02-29T23:30:00Z') == duration('15.25s') && timestamp(int({LEAP})) < {LEAP}",
    f"[{LEAP}].all(t, [t.getFullYear(), t.getMonth(), t.getDate(), t.getDayOfMonth()] == [2024, 1, 29, 28])",
    f"[{LEAP}].all(t, [t.getDayOfWeek(), t.getDayOfYear(), t.getSeconds(), t.getMilliseconds()] == [4, 59, 15, 250])",
    f"{LEAP}.getHours('Europe/Paris') == 0 && {LEAP}.getMinutes('-02:30') == 0 && {LEAP}.getHours('UTC') == 23",
    "timestamp('2024-01-01T00:30:00+01:00').getHours() == 23",
    "timestamp('2016-12-31T23:59:60Z') < timestamp('2017-01-01T00:00:00Z')",
    "duration('1h30m').getMinutes() == 90 && duration('-90m').getHours() == -1 && -duration('0') == duration('0s')",
    f"string({LEAP}) == '2024-02-29T23:30:15.250Z' && string(duration('-90m')) == '-5400s'",
    "string(duration('1000000s')) == '1000000s' && string(duration('1m1ms')) == '60.001s'",
    "string(duration('-1ns')) == '-0.000000001s' && string(timestamp(0)) == '1970-01-01T00:00:00Z'",
    "['0001-01-01T00:00:00Z', '9999-12-31T23:59:59.999999999Z'].all(t, string(timestamp(t)) == t)",
    "string(timestamp('2009-02-13T23:31:30-00:00')) == '2009-02-13T23:31:30Z'",
    "string(timestamp('2009-02-13T23:31:30-07:00')) == '2009-02-13T23:31:30-07:00'",
    "string(duration('1500us')) == '0.0015s' && string(duration('10s')) == '10s' && string(duration('0')) == '0s'",
]


@pytest.mark.parametrize("text", TRUTHS, ids=lambda text: text[:40])
def test_it_is_true(text):
    assert evaluate(text) is True
    assert evaluate(f"!({text}\n)") is False


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("vars.row.z == 1", r'"z", which is not there. Guard it with has\(\)'),
        ("vars.row.z && true", "not there"),
        ("[0, 1].all(x, 1 / x == 1)", "divides by zero"),
        ("[1, 1, 0].exists_one(x, 1 / x == 1)", "divides by zero"),
        ("has(vars.none.a)", "in null"),
        ("[1][-vars.one] == 1", "member -1 of a list of 1"),
        ("[1, 2][vars.one == 1] == 2", "a list and a bool"),
        ("vars.one", "gives an int, not true or false"),
        ("vars.one && true", "an int to &&"),
        ("[1].filter(x, x) == []", "an int to filter"),
        ("vars.word.all(x, true)", "all.. to a string"),
        ("vars.one < 'a'", "< to an int and a string"),
        ("vars.one + true == 2", "an int and a bool"),
        ("vars.huge + 0.5 > 0", "too large"),
        ("sum([vars.one, true]) == 2", "a bool"),
        ("max(vars.nan, 1) == 1", "NaN"),
        ("sort([vars.one, true]) == []", "order"),
        ("min([].map(x, x)) == 0", "empty list"),
        ("int(vars.nan) == 0", "NaN cannot be read"),
        ("bytes(vars.half) == b''", "UTF-8"),
        ("bool(vars.word)", "true or false"),
        (f"{LEAP}.getHours('../' + vars.word) == 0", "time zone"),
        ("'a'.matches(vars.word + '(')", "not a regular expression"),
    ],
)
def test_it_is_undecidable_and_says_why(text, cause):
    with pytest.raises(Undecidable, match=cause):
        evaluate(text)


def nested(depth):
    value = []
    for level in range(depth):
        value = [value] if level % 2 else {"a": value}
    return value


AWKWARD = [
    *(None, True, 0, -1, 10**5000, -0.0, 1.5, math.nan, math.inf, "", "\ud800", "9" * 200, "(?V0)(?V1)", "America"),
    *("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "+23:59", "9" * 30 + "h", [], [math.nan, 1], [[], {}], {}),
    *(nested(100), nested(5000)),
]
USES = [
    *(f"A {operator} B" for operator in ("+", "-", "*", "/", "%", "<", "==", "in")),
    *(f"{name}(A)" for name in ("int", "uint", "double", "bool", "bytes", "string", "duration", "size", "sort", "sum")),
    *(f"{name}([A, B])" for name in ("sum", "min", "sort", "distinct")),
    *("A[B]", "{A: B}", "-A", "A.split(B)", "'a b'.split(' ', A)", "A.matches(B)", "A.lowerAscii()", "A.map(x, x.a)"),
    *("timestamp(A).getDayOfYear(B)", "string(timestamp(A) - timestamp(B))", "string(timestamp(A))"),
]


@pytest.mark.parametrize("use", USES)
def test_awkward_data_gives_an_answer_or_a_printable_reason(use):
    expression = compile_expression(f"size([{use.replace('A', 'vars.a', 1).replace('B', 'vars.b')}]) == 1")
    for a, b in itertools.product(AWKWARD, AWKWARD if "B" in use else [None]):
        try:
            assert expression.evaluate({}, {"a": a, "b": b})
        except Undecidable as error:
            assert 0 < len(str(error).encode()) < 300


def test_deep_data_is_compared():
    expression = compile_expression("vars.a == vars.b && size(distinct([vars.a, vars.b])) == 1")
    assert expression.evaluate({}, {"a": nested(100), "b": nested(100)})


@pytest.mark.parametrize(
    "text", ["`vars`.one == 1", "vars.row.`size`() == 3", "vars.row.`` == 1", "vars.row.`a+b` == 1"]
)
def test_backticks_hold_only_the_name_of_a_field(text):
    with pytest.raises(ValueError, match="is not CEL"):
        compile_expression(text)


def test_bytes_that_are_not_utf_8_make_no_string():
    with pytest.raises(Undecidable, match="not UTF-8"):
        evaluate(r"string(vars.one == 1 ? b'\xff' : b'') == ''")
