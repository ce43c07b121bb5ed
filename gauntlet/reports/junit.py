"""JUnit XML. Inconclusive is an error, not a failure; as a skip, CI would take it for a pass."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from gauntlet.engine.result import AssertionResult, Result
from gauntlet.engine.summary import describe
from gauntlet.judge.verdicts import Verdict
from gauntlet.reports.finding_evidence import broken_assertions
from gauntlet.runs.assembly import Assessment
from gauntlet.store.project import Project
from gauntlet.weapons.shield import Shield

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {"violated": "failure", "inconclusive": "error"}


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    verdict: Verdict
    message: str
    # What follows the message.
    detail: str = ""

    def in_full(self) -> str:
        """GitLab shows an element's text and none of its attributes."""
        verdict = "" if self.message.lower().startswith(self.verdict) else f"{self.verdict}: "
        return "\n".join(filter(None, [verdict + self.message, self.detail]))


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
                problem = ElementTree.SubElement(element, tag, type=case.verdict, message=_text(case.message))
                problem.text = _text(case.in_full())
            else:
                ElementTree.SubElement(element, "system-out").text = _text(case.message)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def case_of(result: Result) -> Case:
    lines = [_line(each) for each in result.assertions if not each.passed]
    detail = "\n".join([*lines, *result.warnings, f"Execution {result.execution_id}"])
    return Case(result.plan_name, result.verdict, result.summary, detail)


def cases_of(assessment: Assessment, project: Project, shield: Shield) -> list[Case]:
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
        lines = [*map(_line, broken_assertions(project, finding) if verdict == "violated" else ()), finding.rationale]
        lines += [f"Execution {finding.execution_id}"] if finding.execution_id else []
        cases.append(Case(f"finding {each.index}", verdict, message, "\n".join(shield.cover(lines))))
    return cases


def _line(assertion: AssertionResult) -> str:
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
