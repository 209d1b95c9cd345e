import csv
import html
import io
import json
import re
import subprocess
from dataclasses import replace

import pytest
from tests.analysis.made_up import HOSTILE, cpu_only, grid, plausible, write_run
from tests.needs import need_program

from pollbench.analysis.errors import InputError
from pollbench.analysis.findings.cautions import EMULATED
from pollbench.analysis.findings.claims_table import claims_table
from pollbench.analysis.findings.summary import sweep_findings
from pollbench.analysis.report import write_report
from pollbench.analysis.store.records import Claim, Findings, Readings
from pollbench.analysis.tables import latex_text, markdown_text, to_latex, write_csv
from pollbench.analysis.views import Plot, Table

# Loads the report in frames of two widths, and writes what it finds into the outer page.
FRAMES = """<body><script>
const found = [];
function inspect(frame) {
  const page = frame.contentDocument, root = page.documentElement;
  const images = [...page.images];
  found.push({
    overflow: root.scrollWidth - root.clientWidth,
    decoded: images.map(image => image.naturalWidth > 0),
    narrowest: Math.min(...images.map(image => image.width)),
    columns: new Set([...page.querySelectorAll(".figures img")].map(image => image.x)).size,
    answerEnds: Math.max(
      ...Array.from(page.querySelectorAll(".answer :is(p, img)"),
                    part => part.getBoundingClientRect().bottom)
    ),
    scripts: page.scripts.length,
    text: page.body.textContent,
    width: +frame.width,
  });
  document.title = JSON.stringify(found);
}
</script>
<iframe width=1280 height=800 src="alone.html" onload="inspect(this)"></iframe>
<iframe width=360 height=700 src="alone.html" onload="inspect(this)"></iframe>
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    def measure(point, rng):
        readings = plausible(point, rng, watts=True)
        if rng.random() < 0.1:
            readings.invalid.append(f"the DUT died: {HOSTILE}\x1b[0m" + "x" * 300)
        return readings

    def findings(result):
        found = sweep_findings(result)
        claims = [Claim(HOSTILE, "40 %", None, "not-measurable", "no RAPL", figure="cpu")]
        escaping = Plot(name="../out", title=HOSTILE, x="rate", y=["system_watts"])
        return replace(found, claims=claims, views=[*found.views, escaping])

    points = grid(rate=["10kpps", "1Mpps"])
    points += [{**point, "policy": HOSTILE} for point in points[:2]]
    facts = {"hosts": {HOSTILE: {"kernel": HOSTILE}}, "lab_kind": "guests"}
    folder = tmp_path_factory.mktemp("report")
    return write_report([write_run(folder, points, measure, findings=findings, **facts)])


def test_every_figure_and_table_has_its_files_and_its_caveat(report):
    folder = report.parent / "figures"
    figures = {"cpu", "latency", "latency-tail", "cpu-latency"}
    figures |= {"power", "energy", "power-time"}
    assert {path.stem for path in folder.glob("*.pdf")} == figures
    for name in figures:
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    texts = [f"{name}.{kind}" for name in figures for kind in ("csv", "tex")]
    texts += [f"{name}.{kind}" for name in ("summary", "claims") for kind in ("csv", "md", "tex")]
    for name in texts:
        assert EMULATED in (folder / name).read_text()
    for link in re.findall(r'href="(figures/[^"]*)"', report.read_text()):
        assert (report.parent / link).is_file()


def test_the_page_explains_itself(report):
    page = html.unescape(report.read_text())
    for text in (
        "less CPU",
        "the DUT died",
        "this host has no BMC",
        "Not drawn",
        "ab" * 32,
        "Of 30 trials",
        "Loss is zero",
    ):
        assert text in page
    assert "\x1b" not in page


def test_the_page_alone_works_in_a_browser_at_desktop_and_phone_width(report, tmp_path):
    chromium = need_program("chromium", "chromium")
    (tmp_path / "alone.html").write_bytes(report.read_bytes())
    (tmp_path / "frames.html").write_text(FRAMES)
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options += [f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    dom = subprocess.check_output(
        [chromium, *options, (tmp_path / "frames.html").as_uri()], stderr=subprocess.DEVNULL
    )
    found = json.loads(html.unescape(re.search("<title>(.*)</title>", dom.decode(), re.S)[1]))
    phone, desktop = sorted(found, key=lambda view: view["width"])
    for view in (phone, desktop):
        assert view["overflow"] == 0 and view["narrowest"] >= 300
        assert view["decoded"] == [True] * 8
        assert view["answerEnds"] < 700
        assert view["scripts"] == 0 and HOSTILE in view["text"]
    assert (phone["columns"], desktop["columns"]) == (1, 3)


def test_every_table_and_figure_compiles_and_fits_in_a_two_column_paper(report, tmp_path):
    pdflatex = need_program("pdflatex", "texlive-latex-recommended")
    folder = report.parent / "figures"
    prose = "a claim's reason, of 20 µs ± 1 % and ≥ \N{GREEK SMALL LETTER RHO}, " * 12
    claims = [
        Claim(HOSTILE * 2, prose[:90], prose, "holds", prose, paper=str(n)) for n in range(26)
    ]
    wide = Table(name="wide", title="Wide", rows=[{f"Column {n} (µs)": n / 7 for n in range(30)}])
    (tmp_path / "more.tex").write_text(to_latex(claims_table(claims)) + to_latex(wide))
    inputs = "".join(rf"\input{{{path}}}\clearpage" for path in (*folder.glob("*.tex"), "more"))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        rf"\graphicspath{{{{{folder}/}}}}\begin{{document}}Text.{inputs}\end{{document}}"
    )
    argv = [pdflatex, "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(
        argv, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stdout[-2000:]
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert not re.findall(r"Overfull.*|Float too large.*", log)


def test_invalid_trials_fold_away_by_cause(tmp_path):
    def measure(point, rng):
        slow = f"the generator sent {rng.random():.3f} of 1,000 frames; and so on"
        return Readings({"cpu_cores": 1}, invalid=[slow if point["policy"] != "busy" else "odd"])

    points = grid(policy=["busy", "auto", "metronome"], rate=["1Mpps"])
    page = write_report([write_run(tmp_path, points, measure, 2)]).read_text()
    assert re.findall(r"<details>\n<summary>(\d.*)</summary>", page) == [
        "4 trials: the generator sent … of … frames",
        "2 trials: odd",
    ]


def test_a_run_cut_short_is_reported_from_its_trials(tmp_path):
    page = write_report([write_run(tmp_path, measure=cpu_only, findings=None)]).read_text()
    assert "did not finish" in page and "less CPU" in page and "<img" in page
    assert "from 5 starts of the DUT. At a typical point" in page


def test_a_run_without_trials_still_has_a_report(tmp_path):
    assert "no trials" in write_report([write_run(tmp_path, [], findings=None)]).read_text()


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    result = write_run(tmp_path, repeats=1)
    (tmp_path / "figures").touch()
    with pytest.raises(InputError, match=r"cannot write .*figures"):
        write_report([result])


def test_several_runs_are_overlaid_with_a_trend_in_order_of_time(tmp_path, cli):
    for name, day in (("b", 3), ("c", 1), ("a", 2)):
        facts = {"created_at": f"2026-01-0{day}", "hosts": {"h": {"kernel": f"6.{day // 3}"}}}
        write_run(tmp_path / name, measure=cpu_only, findings=lambda _: Findings(), **facts)
    cli("report", *(tmp_path / name for name in "abc"))
    assert (tmp_path / "a/report.html").exists()
    assert "The hosts differ" in (tmp_path / "c/report.html").read_text()
    trend, overlay = (
        list(csv.DictReader((tmp_path / f"c/figures/{kind}-cpu.csv").read_text().splitlines()))
        for kind in ("trend", "overlay")
    )
    assert [row["run"] for row in trend if row["line"] == "busy, 1Mpps"] == ["c", "a", "b"]
    assert len({row["line"] for row in overlay}) == 6


def test_export_gives_absent_as_null_or_empty_and_warns_apart(report, cli):
    done = cli("export", report.parent)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert len(rows) == 30 and {row["system_watts"] for row in rows} == {""}
    assert EMULATED in done.stderr
    assert cli.export(report.parent, "claims") == [
        {"claim": HOSTILE, "paper_value": "40 %", "measured_value": None}
        | {"verdict": "not-measurable", "reason": "no RAPL"}
        | dict.fromkeys(("size", "rule", "needs", "paper", "standing", "parts", "preconditions"))
        | {"figure": "cpu", "size_verdict": None}
    ]
    assert "'trials'" in cli("export", report.parent, "--table", "trails", status=2).stderr
    assert "csv, json" in cli("export", report.parent, "--format", "xml", status=2).stderr


def test_text_stays_text_in_csv_markdown_and_latex():
    file = io.StringIO()
    write_csv(file, ["a"], [{"a": cell} for cell in ("=1+1", "-2+3", "@x", -2.5, "-3 ±1")])
    assert file.getvalue().splitlines() == ["a", "'=1+1", "'-2+3", "'@x", "-2.5", "-3 ±1"]
    assert markdown_text("a|b\n<i>[x](y) _u_ rx_pps") == r"a\|b \<i\>\[x\](y) \_u\_ rx_pps"
    assert latex_text(r"\input{x} 5% a_b&") == r"\textbackslash{}input\{x\} 5\% a\_b\&"
