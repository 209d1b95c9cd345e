"""A load over time, from a file."""

import json

import pytest

import pollbench
from pollbench.testbed.traffic.load_profile import MAX_ROWS, read_profile, read_shape
from tests.input.editors import EDITORS, SPREADSHEETS, UNREADABLE

DAY = "hour p95_load\n6 50\n\n12 50 # lunch\n12 200\n18 0.0\n"
SHAPE = ((0, 0.25), (0.5, 0.25), (0.5, 1), (1, 0))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "day.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("way", EDITORS | SPREADSHEETS)
def test_a_profile_means_the_same_however_it_was_saved(saved, way):
    path = saved((EDITORS | SPREADSHEETS)[way](DAY))
    if "ANSI" in way:
        with pytest.raises(pollbench.InputError, match=r"day.csv:1: this line is not UTF-8"):
            read_shape(path)
    else:
        assert read_shape(path) == SHAPE


def prometheus(**labels):
    values = [[1714521600 + 3600 * hour, load] for hour, load in ((0, "4"), (1, "8"), (4, "16"))]
    return json.dumps({"data": {"result": [{"metric": labels, "values": values}]}})


def table(times=("0", "1", "4"), loads=("4", "8", "16"), row="{},{}", head=""):
    return head + "".join(f"{row.format(*each)}\n" for each in zip(times, loads, strict=True))


HOURS = [f"2024-05-01 0{hour}:00:00" for hour in (0, 1, 4)]
EPOCH = [1714521600 + 3600 * hour for hour in (0, 1, 4)]
SADF = "# hostname;interval;timestamp;IFACE;rxpck/s;txpck/s\n"
SADF += "edge;-1;2024-05-01 00:00:00 UTC;LINUX-RESTART\n"
EXPORTS = {
    "grafana": table(HOURS, ["500 Mb/s", "1 Gb/s", "250 MB/s"], head='sep=,\n"Time","eth0"\n'),
    "grafana's short form": table([f"{t}000" for t in EPOCH], ["500", "1 K", "2.00 K"]),
    "grafana by rows": table([f"{t.replace(' ', 'T')}Z" for t in HOURS], row="eth0;{};{}"),
    "newest first": table(HOURS[::-1], ["16", "8", "4"]),
    "prometheus": prometheus(device="eth0"),
    "rrdtool": table(
        [*EPOCH, EPOCH[2] + 9], ["4.0e+02", "8.0e+02", "1.6e+03", "-nan"], "{}: {}", " IN\n\n"
    ),
    "title": table(head="Traffic at the edge\nExported by,ops\n\nhour,load\nh,Mb/s\n"),
    "a dated title": table(head="Load for 2024-05-01\n"),
    "details": table(head="From,2024-05-01,2024-05-02\nhour,95th\n"),
    "an address as heading": table(EPOCH, head="Time,10.0.0.1:9100\n"),
    "hours alone": table(["11am", "12pm", "3 PM"]),
    "midnight": table(["23:00", "00:00", "03:00"], ["25%", "50 %", "100%"]),
    "afternoon": table(["11:00 AM", "12:00 PM", "3:00 PM"], row="{} {}"),
    "typed": table(["0", "30 min", "2h"], ["250 kpps", "0.5Mpps", "1 Mpps"], "{}  {}"),
    "dates in blanks": table(HOURS, row="{} {}"),
    "decimal commas": table(loads=["612,5", "1.225", "2.450,0"], row="{};{}"),
    "thousands": table(loads=["612.5", '"1,225"', '"2,450"']),
    "three decimals": table(loads=["1.200", "2.400", "4.800"], row="{}\t{}"),
    "day first": table(["31/01/2024", "01/02/2024", "04/02/2024"]),
    "month first": table(["1/31/2024", "2/1/2024", "2/4/2024"]),
    "dotted": table(["01.05.2024", "02.05.2024", "05.05.2024"], row="{};{}"),
    "date and time apart": table(["01/05/2024,00:00", "01/05/2024,01:00", "01/05/2024,04:00"]),
    "summer time": table([f"2024-03-31 0{t}" for t in ("1:00 CET", "3:00 CEST", "6:00 CEST")]),
    "millions": table(loads=["500 K", "1 Mil", "2 Mil"]),
    "sydney": table([f"2024-10-06 0{t}" for t in ("1:00 AEST", "3:00 AEDT", "6:00 AEDT")]),
    "time last": table(row="{1},{0}", head="load,hour\n"),
    "remarks": table(loads=["4,night", "8,", "16,the peak"], head="hour,Mpps,note\n"),
    "gaps": table("01234", ["4", "8", "", "null", "16"], head="t,load\n"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_what_tools_export_and_people_type(saved, name):
    assert read_shape(saved(EXPORTS[name])) == ((0, 0.25), (0.25, 0.5), (1, 1))


def test_one_of_several_series_is_named_and_the_plan_says_how_it_was_read(saved, cli):
    rows = table(HOURS, ["4,00;9,00", "8,00;9,00", "16,00;"], "edge;600;{} UTC;eth0;{}")
    path = saved(SADF + rows + rows.replace("eth0;", "lo;7"))
    keys = {"pattern": "profile", "load_profile": path}
    refusal = cli("run", "sweep", "--dry-run", status=2, load_column="eth0", **keys).stderr
    assert "load_column=NAME: eth0 rxpck/s, eth0 txpck/s" in refusal
    said = cli("run", "sweep", "--dry-run", load_column="rxpck/s eth0,eth0 txpck/s", **keys).stdout
    assert "3 rows; times from 'timestamp', as dates; loads from 'eth0 rxpck/s'" in said
    assert "a peak of 16,00 and a mean of 65.6%" in said
    assert "has no load in 1 of 3 rows" in said


def test_a_week_of_minutes_is_averaged_and_keeps_its_shape(saved):
    profile = read_profile(saved(table(range(10080), range(10080))))
    assert len(profile.corners) <= MAX_ROWS and "Every 3 rows" in profile.caveats[0]
    assert all(load == pytest.approx(time, abs=1e-3) for time, load in profile.corners)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((save(DAY), cause) for save, cause in UNREADABLE.values()),
        ("-1,5\n0,1\n1,1\n", "day.csv:1: '-1' is not a time"),
        ("O,5\n1,1\n2,1\n", "day.csv:1: 'O' is not a time"),
        ("t,load\n0,about 5\n1,1\n2,1\n", "day.csv:2: 'about 5' is not a load"),
        ("0,1\n1,inf\n2,1\n", "day.csv:2: 'inf' is not a load"),
        ("0,1\n1,1e999\n", "day.csv:2: '1e999' is too large"),
        ("0,1\n1,1\nTotal,2\n", "day.csv:3: 'Total' is not a time"),
        *(
            (f"0{end}800\n1{end}{cell}\n", "day.csv:2: .* could have a fraction or thousands")
            for end, cell in zip(";\t ,;,", ["1.200"] * 4 + ["1,200", '"1,200"'], strict=True)
        ),
        ("20240430,1\n20240501,2\n20240502,1\n", "day.csv:1: .* could be a number, or a date"),
        ("0800,1\n0830,2\n0900,1\n", "day.csv:1: .* could be a number, or a date"),
        ("0,1\n1,2\ntime,load\n2,3\n3,4\n", "day.csv:3: 'time' is not a time"),
        ("6-12,1\n12-18,2\n", "day.csv:1: '6-12' is not a time"),
        ("0;1,5\n1;2.5\n", "day.csv:2: '2.5' has another decimal mark"),
        ("t,load\n0,1\n1,2,5\n", "day.csv:3: this row has 3 cells"),
        ("t,load\n#N/A,20\n8,20\n9,1\n", "day.csv:2: #N/A is a spreadsheet's error"),
        ("0;1\n1;#DIV/0!\n2;1\n", "day.csv:2: #DIV/0! is a spreadsheet's error"),
        ("0,1 Mpps\n1,5 Gb/s\n", "day.csv:2: '5 Gb/s' is in bits, and the rows above in packets"),
        ("0,800\n1,1.5 Gb/s\n", "day.csv:2: .* is in bits, and the rows above in plain"),
        ("01/05/2024,1\n02/05/2024,2\n03/05/2024,2\n", "could have the day or the month first"),
        ("Time,rx,tx\n0,1,2\n1,2,3\n", "has 2 series\n.*load_column=NAME: rx, tx"),
        ("Series;Time;Value\na;0;1\na;1;2\nb;1;5\nb;2;6\n", "has 2 series"),
        ("0,a,1\n1,b,5\n2,a,1\n3,b,5\n", "has 2 series"),
        ("0,1\n0,5\n1,1\n1,5\n2,1\n2,5\n", "as if there were several series"),
        (prometheus(__name__="rx_bytes_total"), "is a counter"),
        ('{"status": "error"}', "not Prometheus's answer"),
        ("0,1\n2,1\n1,1\n", "day.csv:3: time runs backwards"),
        ("time,load\n", "spans no time"),
        ("1,1\n1,2\n", "spans no time"),
        ("0,0\n1,0\n", "has no load"),
    ],
)
def test_a_bad_profile_is_refused_before_any_traffic(saved, tmp_path, content, cause):
    with pytest.raises(pollbench.InputError, match=cause):
        pollbench.run("sweep", out=tmp_path / "out", pattern="profile", load_profile=saved(content))
    assert not (tmp_path / "out").exists()


def test_the_pattern_needs_its_file_and_suits_no_search(saved, tmp_path):
    with pytest.raises(pollbench.InputError, match="pattern=profile needs a file"):
        pollbench.run("sweep", out=tmp_path / "a", pattern="profile")
    with pytest.raises(pollbench.InputError, match="a search needs a steady load"):
        pollbench.run(
            "rfc2544-throughput", out=tmp_path / "b", pattern="profile", load_profile=saved(DAY)
        )


def test_the_longest_profile_is_sent_at_the_rate_and_duration_given(quick, saved, tmp_path):
    # A quarter of the peak for half of the time, and then a fall from the peak to nothing.
    half = MAX_ROWS // 2 - 1
    rows = [(n, 0.25) for n in range(half + 1)] + [
        (half + n, 1 - n / half) for n in range(half + 1)
    ]
    path = saved("".join(f"{time},{load:.6f}\n" for time, load in rows))
    settings = quick | {"rate": "8kpps", "duration": "500ms", "pattern": "profile"}
    result = pollbench.run("sweep", out=tmp_path / "out", load_profile=path, **settings)
    (trial,) = result.valid_trials.to_dict("records")
    assert trial["gen_intended"] == pytest.approx(2000 * 0.25 + 4000 * 0.25, abs=2)
    assert trial["received"] == trial["sent"] == pytest.approx(1500, abs=10)
