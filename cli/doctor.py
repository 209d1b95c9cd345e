"""`pollbench doctor`."""

import shutil
import textwrap

from pollbench.analysis.errors import LabError
from pollbench.cli import options

_STATUS_WIDTH, _SUBJECT_WIDTH = 9, 22


def _print_finding(status: str, subject: str, text: str, fix: str) -> None:
    lead = f"  {status:<{_STATUS_WIDTH}}{subject:<{_SUBJECT_WIDTH - 1}} "
    indent = " " * (2 + _STATUS_WIDTH + _SUBJECT_WIDTH)
    wrapper = textwrap.TextWrapper(
        # Nothing is wrapped for a pipe.
        width=max(shutil.get_terminal_size((10_000, 0)).columns, 70),
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    # A subject that overruns its column has the line to itself.
    if len(lead) > len(indent):
        print(lead.rstrip())
        lead = indent
    for line in (*text.splitlines(), *([f"Fix: {fix}"] if fix else [])):
        wrapper.initial_indent, lead = lead, indent
        print(wrapper.fill(line), flush=True)


def doctor(lab: options.LabFile = None, wait: options.Wait = "0s") -> None:
    """Show what this lab can measure, and how to fix what it cannot."""
    from pollbench.analysis.units import parse_seconds
    from pollbench.scenarios.framework.execution import load_labs
    from pollbench.testbed.doctor import examine

    wait_s, problems = parse_seconds(wait), []
    for pair in load_labs(lab):
        last_heading = None
        for heading, finding in examine(pair, wait_s, print):
            if heading != last_heading:
                print(last_heading := heading)
            _print_finding(finding.status, finding.subject, finding.text, finding.fix)
            if finding.status == "problem":
                problems.append(finding)
        print()
    if problems:
        first = problems[0]
        more = f" (and {len(problems) - 1} more above)" if problems[1:] else ""
        raise LabError(f"runs are not possible: {first.subject}: {first.text}{more}", first.fix)
    print("Runs are possible. What is absent affects only the runs that ask for it.")
