"""Formats a run's results as JUnit XML."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from harness.execution.result import Status
from harness.report.causes import describe_signature
from harness.report.failure import describe_failure
from harness.report.results_file import RunResults

_INVALID_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render_junit_xml(run: RunResults) -> str:
    root, counts = Element("testsuites", name="harness"), run.counts
    totals = {
        "tests": len(run.results),
        "failures": counts.get(Status.FAILED, 0),
        "errors": counts.get(Status.ERROR, 0),
        "skipped": counts.get(Status.SKIPPED, 0) + counts.get(Status.XFAILED, 0),
    }
    suite = SubElement(root, "testsuite", name="harness", time=f"{run.seconds:.3f}", timestamp=run.started)
    suite.attrib.update({name: str(count) for name, count in totals.items()})
    for result in run.results:
        time = f"{sum(result.seconds.values()):.3f}"
        case = SubElement(suite, "testcase", classname=result.case, name=result.id, file=result.file, time=time)
        if result.failed:
            tag = "failure" if result.status is Status.FAILED else "error"
            failure_type = str(result.outcome or result.status)
            failure = SubElement(case, tag, type=failure_type, message=describe_signature(result))
            failure.text = describe_failure(result)
        elif result.status is Status.XFAILED:
            SubElement(case, "skipped", type="xfail", message=f"{result.outcome}: {result.bug}")
        elif result.status is Status.SKIPPED:
            SubElement(case, "skipped", type="skip", message=result.error or "")
    ElementTree.indent(root)
    text = _INVALID_XML.sub(lambda match: ascii(match[0])[1:-1], ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'
