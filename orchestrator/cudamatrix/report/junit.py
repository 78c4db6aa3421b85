"""junit.xml: a suite for each build, a test case for each cell."""

from collections import Counter
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cudamatrix.model.results import Result
from cudamatrix.report.changes import account
from cudamatrix.report.overview import Overview
from cudamatrix.report.rerun import rerun_command
from cudamatrix.report.status import CAVEATS, cautions_of, caveats_of, describe, grouped, unexpected
from cudamatrix.report.used import not_loaded
from cudamatrix.text import one_line, plain


def junit(overview: Overview, logs: Mapping[str, str]) -> list[str]:
    root = Element("testsuites", name="cudamatrix")
    for build, cells in grouped(overview.cells, lambda cell: cell.build).items():
        suite = SubElement(root, "testsuite", name=one_line(build))
        suite.extend([_case(cell, overview, logs.get(cell.id, "")) for cell in cells])
        suite.attrib |= _counts(suite)
    root.attrib |= _counts(root)
    del root.attrib["skipped"]  # JUnit's XSD has it on suites only
    indent(root)
    return ['<?xml version="1.0" encoding="utf-8"?>\n', tostring(root, "unicode"), "\n"]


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


def _case(cell: Result, overview: Overview, log: str) -> Element:
    change = overview.regressed.get(cell.id)
    case = Element(
        "testcase", classname=one_line(cell.build), name=one_line(cell.id), time=f"{cell.seconds:.3f}"
    )
    if cell.outcome == "skip" and not change:
        SubElement(case, "skipped", message=one_line(cell.reason or "skipped"))
        return case
    if cell.outcome == "unfinished":  # JUnit has no other way to say that a test neither passed nor failed
        SubElement(case, "skipped", message=one_line(f"unfinished: {cell.reason}"))
        return case
    output = [describe(cell), *(f"{caveat}: {CAVEATS[caveat]}" for caveat in caveats_of([cell]))]
    output += [*cautions_of(cell), *not_loaded(cell)]
    if change or unexpected(cell):
        message = overview.describe(cell)
        if change:
            label = "still broken" if cell.id in overview.still_broken else "new regression"
            message = f"{label}: {'; '.join(account(change))}"
        tag = "error" if cell.outcome == "error" else "failure"
        problem = SubElement(case, tag, message=one_line(message), type=one_line(cell.cause or cell.outcome))
        details = [cell.reason, cell.excerpt, *not_loaded(cell), *cell.notes]
        details.append(rerun_command(cell, overview.run))
        problem.text = plain("\n".join(filter(None, details)))
        output.append(log)
    SubElement(case, "system-out").text = plain("\n".join(output))
    return case
