"""Names that mean something to a shell, a browser or a spreadsheet, through a real run over SSH."""

import csv
import html
import io
from xml.etree import ElementTree

import yaml

HOST = "=1+<b>&$(false)`false`%_"
FILES = ["a b;$(touch ran)'\"<i>&.csv", "=b*\\_%.csv"]


def test_they_stay_text(cli, sshd, quick, build_prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = sshd.write_inventory(tmp_path / "my lab.yml", pollbench_build=str(build_prefix))
    groups = yaml.safe_load(lab.read_text())
    (variables,) = groups["dut"]["hosts"].values()
    groups["dut"]["hosts"] = {HOST: variables}
    lab.write_text(yaml.safe_dump(groups))
    for name in FILES:
        (tmp_path / name).write_text("0.0.0.0/0 0\n")
    out = tmp_path / "out <&> $(touch ran)"
    settings = {"link": "replay", "duration": "50ms", "warmup": "0s", "repeats": 2}
    cli("run", "sweep", "--lab", lab, "--out", out, routes_file=",".join(FILES), **settings)
    assert not [*tmp_path.rglob("ran"), *sshd.home.rglob("ran")]

    page = (out / "report.html").read_text()
    assert HOST not in page and FILES[0] not in page
    assert HOST in html.unescape(page) and FILES[0] in html.unescape(page)
    rows = list(csv.DictReader(io.StringIO(cli("export", out).stdout)))
    assert {row["pair"] for row in rows} == {f"'{HOST}"}
    assert {row["routes_file"] for row in rows} == {FILES[0], f"'{FILES[1]}"}
    assert r"=b{*}\textbackslash{}\_\%.csv" in (out / "figures/summary.tex").read_text()
    cli("compare", out, out, "--junit", "junit.xml")
    cases = ElementTree.parse("junit.xml").iter("testcase")
    assert any(FILES[0] in case.get("classname") for case in cases)
