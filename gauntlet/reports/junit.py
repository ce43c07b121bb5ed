"""JUnit XML. Inconclusive is an error, not a failure; as a skip, CI would take it for a pass."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from gauntlet.engine.result import AssertionResult, Result
from gauntlet.engine.summary import describe
from gauntlet.judge.verdicts import Verdict

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {"violated": "failure", "inconclusive": "error", "skipped": "skipped"}


@dataclass(frozen=True, slots=True)
class JunitCase:
    name: str
    # Skipped is only for what a role has set aside, with a reason.
    verdict: Verdict | Literal["skipped"]
    message: str
    # What follows the message.
    detail: str = ""
    message_has_the_verdict: bool = False

    def in_full(self) -> str:
        """GitLab shows an element's text and none of its attributes."""
        verdict = "" if self.message_has_the_verdict else f"{self.verdict}: "
        return "\n".join(filter(None, [verdict + self.message, self.detail]))


def junit(suites: Mapping[str, Sequence[JunitCase]]) -> str:
    root = ElementTree.Element(
        "testsuites", name="gauntlet", attrib=_counts([each for cases in suites.values() for each in cases])
    )
    keys = _told_apart(
        [(_text(f"gauntlet.{name}"), _text(case.name)) for name, cases in suites.items() for case in cases]
    )
    for name, cases in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", name=_text(name), attrib=_counts(cases))
        suite.set("skipped", str(sum(case.verdict == "skipped" for case in cases)))
        for case in cases:
            classname, case_name = next(keys)
            element = ElementTree.SubElement(suite, "testcase", name=case_name, classname=classname, time="0")
            if tag := _ELEMENTS.get(case.verdict):
                kind: dict[str, str] = {} if tag == "skipped" else {"type": case.verdict}
                problem = ElementTree.SubElement(element, tag, kind, message=_text(case.message))
                problem.text = _text(case.in_full())
            else:
                ElementTree.SubElement(element, "system-out").text = _text(case.message)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def case_of(result: Result) -> JunitCase:
    lines = [line_of(each) for each in result.assertions if not each.passed]
    detail = "\n".join([*lines, *result.warnings, f"Execution {result.execution_id}"])
    return JunitCase(result.plan_name, result.verdict, result.summary, detail, message_has_the_verdict=True)


def line_of(assertion: AssertionResult) -> str:
    return f"{assertion.verdict}: {assertion.name}: {describe(assertion)}"


def _told_apart(keys: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Numbers each repeat of a (classname, name), since a CI that keys on them can hide a failure behind a pass."""
    given, numbers = set(keys), Counter[tuple[str, str]]()
    for key in keys:
        classname, name = key
        numbers[key] += 1
        if numbers[key] == 1:
            yield key
            continue
        while (numbered := (classname, f"{name} ({numbers[key]})")) in given:
            numbers[key] += 1
        yield numbered


def _counts(cases: Sequence[JunitCase]) -> dict[str, str]:
    verdicts = [case.verdict for case in cases]
    return {
        "tests": str(len(cases)),
        "failures": str(verdicts.count("violated")),
        "errors": str(verdicts.count("inconclusive")),
        "time": "0",
    }


def _text(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
