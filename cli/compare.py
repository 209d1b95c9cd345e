"""pollbench compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.output import save, writing
from pollbench.cli import options
from pollbench.cli.tables import print_lines, print_warnings

if TYPE_CHECKING:
    from pollbench.analysis.compare import Comparison
    from pollbench.analysis.result import Result


def print_comparison(comparison: "Comparison") -> None:
    from pollbench.analysis.compare import text

    print_warnings(comparison.warnings)
    # What matters most comes last, where a terminal and a CI log both end.
    lines = []
    for verdict in reversed(text.VERDICTS):
        if changes := comparison.having(verdict):
            lines.append(f"{verdict.capitalize()}:")
            lines += [f"  {c.point}: {c.metric} {text.change_line(c)}" for c in changes]
    if comparison.gaps:
        lines += ["Not compared:", *(f"  {gap.point}: {gap.reason}" for gap in comparison.gaps)]
    notes = [f"Note: {caveat}" for caveat in comparison.caveats]
    print_lines([*lines, "", text.method(comparison), *notes, text.headline(comparison)])


def _plot(results: "list[Result]", folder: Path) -> None:
    from pollbench.analysis.findings.dataset import Dataset
    from pollbench.analysis.overlay import overlay_views
    from pollbench.analysis.report.exhibits import Exhibits

    data = Dataset(results, ["base", "new"][: len(results)])
    exhibits = Exhibits(folder)
    with writing(folder):
        for view in overlay_views(data):
            exhibits.add(view, data)


def write_files(
    comparison: "Comparison", junit: Path | None, markdown: Path | None, strict: bool
) -> None:
    from pollbench.analysis.compare.junit import to_junit
    from pollbench.analysis.compare.text import to_summary

    if junit:
        save(junit, to_junit(comparison, strict))
    if markdown:
        save(markdown, to_summary(comparison).encode())


def exit_by(comparison: "Comparison", strict: bool) -> None:
    if comparison.having("regressed"):
        raise typer.Exit(1)
    if failed := [gap for gap in comparison.gaps if gap.kind == "invalid"]:
        raise LabError(
            f"{failed[0].point} could not be compared: {failed[0].reason}",
            "That run's report explains its invalid trials. Mend the cause and run it again.",
        )
    if strict and (comparison.gaps or comparison.having("inconclusive")):
        raise typer.Exit(1)


def compare(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The result to compare with.")],
    new: Annotated[
        Path | None,
        typer.Argument(metavar="NEW", help="Leave out to compare the two builds or arms in BASE."),
    ] = None,
    junit: options.JunitFile = None,
    markdown: options.MarkdownFile = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Write overlay plots.")] = None,
    threshold: options.Thresholds = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Pair points although they differ in this parameter."),
    ] = None,
    strict: options.Strict = False,
    history: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR...",
            help="Earlier runs, or a folder of them, which show how far runs differ by chance.",
        ),
    ] = None,
    allowance: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC=SIZE", help="How far runs differ, where no history tells."),
    ] = None,
    # What follows the first folder of `--history runs/*`.
    more_history: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
) -> None:
    """Say what regressed from BASE to NEW, and exit with 1 if anything did."""
    from pollbench.analysis import compare as comparing
    from pollbench.analysis.compare.history import open_history
    from pollbench.analysis.result import Result

    if more_history and not history:
        raise InputError("compare takes two results", "Name earlier ones after --history.")
    results = [Result(folder) for folder in (base, new) if folder]
    comparison = comparing.compare(
        *(results[0], results[1] if new else None, threshold or (), ignore or ()),
        history=open_history([*(history or ()), *(more_history or ())]),
        allowances=allowance or (),
    )
    print_comparison(comparison)
    write_files(comparison, junit, markdown, strict)
    if plots:
        _plot(results, plots)
    exit_by(comparison, strict)
