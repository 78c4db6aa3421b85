"""junit.xml: a suite for each build, a test case for each cell."""

from collections import Counter
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cudamatrix.model.diff import Change, Diff
from cudamatrix.model.results import Result, Results, Run
from cudamatrix.report.changes import account
from cudamatrix.report.rerun import rerun_command
from cudamatrix.report.status import (
    CAVEATS,
    cautions_of,
    caveats_of,
    describe,
    describe_since,
    grouped,
    unexpected,
)
from cudamatrix.report.used import not_loaded
from cudamatrix.text import one_line, plain


def junit(results: Results, logs: Mapping[str, str], diff: Diff | None) -> Iterator[str]:
    problems = {change.id: change for change in diff.problems} if diff else {}
    root = Element("testsuites", name="cudamatrix")
    for build, cells in grouped(results.cells, lambda cell: cell.build).items():
        suite = SubElement(root, "testsuite", name=one_line(build))
        suite.extend([_case(cell, results.run, logs, diff, problems.get(cell.id)) for cell in cells])
        suite.attrib |= _counts(suite)
    root.attrib |= _counts(root)
    del root.attrib["skipped"]  # JUnit's XSD has it on suites only
    indent(root)
    yield '<?xml version="1.0" encoding="utf-8"?>\n'
    yield tostring(root, "unicode")
    yield "\n"


def _counts(parent: Element) -> dict[str, str]:
    cases = list(parent.iter("testcase"))
    tags = Counter(element.tag for element in parent.iter())
    return {
        "tests": str(len(cases)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}",
    }


def _case(
    cell: Result, run: Run, logs: Mapping[str, str], diff: Diff | None, change: Change | None
) -> Element:
    case = Element(
        "testcase", classname=one_line(cell.build), name=one_line(cell.id), time=f"{cell.seconds:.3f}"
    )
    if cell.outcome == "skip" and not change:
        SubElement(case, "skipped", message=one_line(cell.reason or "skipped"))
        return case
    output = [describe(cell), *(f"{caveat}: {CAVEATS[caveat]}" for caveat in caveats_of([cell]))]
    output += [*cautions_of(cell), *not_loaded(cell)]
    if change or unexpected(cell):
        message = _message(cell, diff, change)
        tag = "error" if cell.outcome == "error" else "failure"
        problem = SubElement(case, tag, message=one_line(message), type=one_line(cell.cause or cell.outcome))
        details = [cell.reason, cell.excerpt, *not_loaded(cell), *cell.notes, rerun_command(cell, run)]
        problem.text = plain("\n".join(filter(None, details)))
        output.append(logs.get(cell.id, ""))
    SubElement(case, "system-out").text = plain("\n".join(output))
    return case


def _message(cell: Result, diff: Diff | None, change: Change | None) -> str:
    if not (diff and change):
        return describe_since(cell, diff)
    label = "still broken" if cell.id in diff.still_broken_ids else "new regression"
    return f"{label}: {'; '.join(account(change))}"
