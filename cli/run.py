"""`pollbench run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pollbench.analysis.errors import InputError
from pollbench.cli import options

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.scenarios.framework.execution import Campaign

_POINTS_SHOWN = 40


def print_plan(campaign: "Campaign") -> None:
    from pollbench.cli.progress import clock

    plan = campaign.plan
    fixed = (f"{k}={v}" for k, v in plan.points[0].items() if v is not None and k not in plan.swept)
    print(f"{campaign.scenario.title()}: {' '.join(fixed)}")
    for point in plan.points[:_POINTS_SHOWN]:
        print(f"  {plan.label(point)}")
        for line in campaign.scenario.explain(campaign.shares[0][0], point):
            print(f"    {line}")
    if len(plan.points) > _POINTS_SHOWN:
        print(f"  and {len(plan.points) - _POINTS_SHOWN} more")
    print(
        f"{len(plan.points)} points, {campaign.trial_count()} trials, "
        f"about {clock(campaign.estimate_s())}"
    )


def _present(result: "Result") -> None:
    from pollbench.analysis.report import write_report
    from pollbench.cli.tables import print_findings

    print_findings(result)
    print(f"Report: {write_report([result])}")


def measure(campaign: "Campaign", out: Path | None, resume: bool, wait: str) -> "Result":
    """Run a campaign with progress shown, then print its findings and write its report."""
    from pollbench.analysis.units import parse_seconds
    from pollbench.cli.progress import ProgressListener
    from pollbench.scenarios.framework import execution

    if resume and out is None:
        raise InputError("--resume needs to know which run", "Add --out with its folder.")
    folder = out or execution.default_folder(campaign.scenario)
    try:
        with ProgressListener(campaign) as listener:
            for key in campaign.plan.settings:
                if all(point[key] is None for point in campaign.plan.points):
                    listener.notice(f"note: {key} applies to no point of this run")
            result = execution.execute(
                campaign, folder, listener, resume=resume, wait_s=parse_seconds(wait)
            )
    except execution.UnmeasuredError as error:
        _present(error.result)
        raise
    except KeyboardInterrupt:
        if folder.is_dir():
            print(f"Finished trials are kept. To go on: --out {folder} --resume", file=sys.stderr)
        raise
    _present(result)
    return result


def run(
    scenario: options.ScenarioName,
    lab: options.LabFile = None,
    assignments: options.Assignments = None,
    out: options.OutFolder = None,
    resume: options.Resume = False,
    dry_run: options.DryRun = False,
    wait: options.Wait = "0s",
) -> None:
    """Run a scenario, print its findings and write its report."""
    from pollbench.scenarios.framework import execution, table

    given = options.read_assignments(assignments)
    chosen = table.find_scenario(scenario)()
    campaign = execution.plan_campaign(chosen, execution.load_labs(lab), given)
    if dry_run:
        print_plan(campaign)
    else:
        measure(campaign, out, resume, wait)
