"""A comparison as JUnit XML: a test case for each metric at each point."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pollbench.analysis.compare import Comparison
from pollbench.analysis.compare.text import change_line, headline, method
from pollbench.analysis.tables import printable


def _case(suite: Element, point: str, name: str, outcome: str | None, message: str) -> None:
    case = SubElement(suite, "testcase", classname=printable(point), name=name)
    if outcome:
        SubElement(case, outcome, message=printable(message)).text = printable(message)
    else:
        SubElement(case, "system-out").text = printable(message)


def to_junit(comparison: Comparison, strict: bool = False) -> bytes:
    """What was not decided is skipped, or fails if `strict`; it never passes."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="pollbench compare")
    undecided = "failure" if strict else "skipped"
    for change in comparison.changes:
        outcome = {"regressed": "failure", "inconclusive": undecided}.get(change.verdict)
        message = " ".join([f"{change.verdict}: {change_line(change)}.", *comparison.caveats])
        _case(suite, change.point, change.metric, outcome, message)
    for number, gap in enumerate(comparison.gaps, start=1):
        outcome = "error" if gap.kind == "invalid" else undecided
        _case(suite, gap.point, f"{gap.kind} data {number}", outcome, gap.reason)
    # Most CI servers show test cases and nothing else.
    for number, warning in enumerate(comparison.warnings, start=1):
        _case(suite, "comparison", f"warning {number}", "skipped", warning)
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for count, tag in tags.items():
        suite.set(count, str(len(list(suite.iter(tag)))))
    lines = [headline(comparison), *comparison.caveats, method(comparison)]
    SubElement(suite, "system-out").text = printable("\n".join(lines))
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"
