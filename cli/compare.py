"""pollbench compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pollbench.analysis.errors import LabError
from pollbench.analysis.output import save, writing
from pollbench.cli.tables import print_lines, print_warnings

if TYPE_CHECKING:
    from pollbench.analysis.compare import Comparison
    from pollbench.analysis.result import Result


def _print(comparison: "Comparison") -> None:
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
    from pollbench.analysis.dataset import Dataset
    from pollbench.analysis.overlay import overlay_views
    from pollbench.analysis.report.exhibits import Exhibits

    data = Dataset(results, ["base", "new"][: len(results)])
    exhibits = Exhibits(folder)
    with writing(folder):
        for view in overlay_views(data):
            exhibits.add(view, data)


def compare(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The result to compare with.")],
    new: Annotated[
        Path | None,
        typer.Argument(metavar="NEW", help="Leave out to compare the two builds in BASE."),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")
    ] = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Write overlay plots.")] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC=SIZE", help="The change that matters: 5%, 20us or off."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Pair points although they differ in this parameter."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on inconclusive or missing points.")
    ] = False,
) -> None:
    """Say what regressed from BASE to NEW, and exit with 1 if anything did."""
    from pollbench.analysis import compare as comparing
    from pollbench.analysis.compare.junit import to_junit
    from pollbench.analysis.compare.text import to_summary
    from pollbench.analysis.result import Result

    results = [Result(folder) for folder in (base, new) if folder]
    comparison = comparing.compare(
        results[0], results[1] if new else None, threshold or (), ignore or ()
    )
    _print(comparison)
    if junit:
        save(junit, to_junit(comparison, strict))
    if markdown:
        save(markdown, to_summary(comparison).encode())
    if plots:
        _plot(results, plots)
    if comparison.having("regressed"):
        raise typer.Exit(1)
    if failed := [gap for gap in comparison.gaps if gap.kind == "invalid"]:
        raise LabError(
            f"{failed[0].point} could not be compared: {failed[0].reason}",
            "That run's report explains its invalid trials. Mend the cause and run it again.",
        )
    if strict and (comparison.gaps or comparison.having("inconclusive")):
        raise typer.Exit(1)
