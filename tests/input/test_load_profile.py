"""A load over time, from a file."""

import pytest

import pollbench
from pollbench.testbed.traffic.load_profile import MAX_ROWS, read_shape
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


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((save(DAY), cause) for save, cause in UNREADABLE.values()),
        ("0s,1Mpps\n5s,2Mpps\n", "day.csv:1: '0s,1Mpps' is not a time and a load"),
        ("-1,5\n0,1\n1,1\n", "day.csv:1: "),
        ("0;1,5\n1;2\n", "day.csv:1: "),
        ("0,1\n1,nan\n", "day.csv:2: "),
        ("0;900\n1;1.200\n", "day.csv:2: the point could mark"),
        ("0,1\n2,1\n1,1\n", "day.csv:3: time runs backwards"),
        ("time,load\n", "spans no time"),
        ("1,1\n1,2\n", "spans no time"),
        ("0,0\n1,0\n", "has no load"),
        pytest.param("1,1\n" * (MAX_ROWS + 1), "over 4096 rows", id="long"),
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
