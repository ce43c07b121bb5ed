"""JUnit XML. Inconclusive is an error, not a failure; as a skip, CI would take it for a pass."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from gauntlet.engine.result import Result
from gauntlet.engine.summary import describe
from gauntlet.judge.verdicts import Verdict
from gauntlet.runs.assembly import Assessment

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {"violated": "failure", "inconclusive": "error"}


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    verdict: Verdict
    message: str
    detail: str = ""


def junit(suites: Mapping[str, Sequence[Case]]) -> str:
    root = ElementTree.Element(
        "testsuites", name="gauntlet", attrib=_counts([each for cases in suites.values() for each in cases])
    )
    keys = _told_apart(
        [(_text(f"gauntlet.{name}"), _text(case.name)) for name, cases in suites.items() for case in cases]
    )
    for name, cases in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", name=_text(name), skipped="0", attrib=_counts(cases))
        for case in cases:
            classname, case_name = next(keys)
            element = ElementTree.SubElement(suite, "testcase", name=case_name, classname=classname, time="0")
            if tag := _ELEMENTS.get(case.verdict):
                ElementTree.SubElement(element, tag, type=case.verdict, message=_text(case.message)).text = _text(
                    case.detail or case.message
                )
            else:
                ElementTree.SubElement(element, "system-out").text = _text(case.message)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def case_of(result: Result) -> Case:
    lines = [f"{each.verdict}: {each.name}: {describe(each)}" for each in result.assertions if not each.passed]
    detail = "\n".join([result.summary, *lines, *result.warnings, f"Execution {result.execution_id}"])
    return Case(result.plan_name, result.verdict, result.summary, detail)


def cases_of(assessment: Assessment) -> list[Case]:
    """A weapon fails in CI exactly when it does not pass. Blockers go by number, since CI logs are widely read."""
    clearance = assessment.clearance
    broken = any(reason.broken for reason in clearance.reasons)
    cases = [
        Case(
            "clearance", "violated" if broken else "inconclusive" if clearance.reasons else "held", clearance.rationale
        )
    ]
    cases += [
        Case(f"blocker {index}", "inconclusive" if state == "unchecked" else state, f"The blocker is {state}.")
        for index, state in enumerate(clearance.blockers)
    ]
    for each in assessment.dossier.findings:
        finding = each.finding
        verdict: Verdict = "held" if finding.severity == "low" else "violated" if each.confirmed else "inconclusive"
        message = f"{finding.severity}, {'confirmed' if each.confirmed else 'unconfirmed'}: {finding.issue}"
        cases.append(
            Case(f"finding {each.index}", verdict, message, f"{finding.rationale}\nExecution {finding.execution_id}")
        )
    return cases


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


def _counts(cases: Sequence[Case]) -> dict[str, str]:
    verdicts = [case.verdict for case in cases]
    return {
        "tests": str(len(cases)),
        "failures": str(verdicts.count("violated")),
        "errors": str(verdicts.count("inconclusive")),
        "time": "0",
    }


def _text(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
