import matplotlib.style
import pytest
from tests.analysis.made_up import grid, plausible, write_run

from pollbench.analysis.figures import Saved, draw, save_with_caption
from pollbench.analysis.figures.style import RC, looks
from pollbench.analysis.findings.cautions import EMULATED
from pollbench.analysis.findings.dataset import Dataset
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Curve, HistogramPlot, Plot, SeriesPlot


@pytest.fixture(autouse=True)
def style():
    with matplotlib.style.context(RC):
        yield


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    points = grid(vacation=["50us", "1ms"])
    folder = tmp_path_factory.mktemp("figures")
    result = write_run(folder, points, lambda p, rng: plausible(p, rng, True), lab_kind="guests")
    return Dataset([result])


def plot(**fields):
    return Plot(**{"name": "a", "title": "A", "x": "rate", "y": ["cpu_cores"], **fields})


def footnote(canvas):
    return " ".join(canvas.notes)


def test_a_plot_draws_the_means_in_the_units_that_its_axes_name(data):
    canvas = draw(plot(), data)
    (axes,) = canvas.panels
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Offered rate (Mpps)", "CPU (cores)")
    assert list(axes.lines[0].get_xdata()) == pytest.approx([0.01, 0.1, 1])
    assert list(axes.lines[0].get_ydata()) == pytest.approx([1, 1, 1], abs=0.02)
    assert "n = 5" in footnote(canvas) and "95 % confidence" in footnote(canvas)
    assert [text.get_text() for text in canvas.figure.texts] == [EMULATED]


def test_a_caption_names_the_point_and_has_the_notes(data, tmp_path):
    view = plot(x="vacation", where={"rate": "1Mpps"}, note="100 % mine.")
    caption = save_with_caption(view, data, tmp_path / "a").caption
    assert caption.startswith("At dut=dataplane, rate=1Mpps, size=64. From n = 5")
    assert r"100 \% mine." in (tmp_path / "a.tex").read_text()


def test_a_panel_of_zeros_becomes_a_sentence(data, tmp_path):
    assert len(draw(plot(y=["cpu_cores", "loss_ratio"]), data).panels) == 1
    saved = save_with_caption(plot(y=["loss_ratio"]), data, tmp_path / "a")
    assert saved == Saved("Loss is zero at every point.") and not list(tmp_path.iterdir())


@pytest.mark.parametrize("fields", [{}, {"y_log": True}, {"x": "policy", "style": "bars"}])
def test_a_vast_interval_ends_in_an_arrowhead_and_flattens_nothing(tmp_path, fields):
    result = write_run(
        tmp_path, measure=lambda _, rng: Readings({"cpu_cores": rng.uniform(0.1, 1)}), repeats=2
    )
    canvas = draw(plot(**fields), Dataset([result]))
    (axes,) = canvas.panels
    assert max(axes.get_xlim() if "style" in fields else axes.get_ylim()) < 14
    assert {"^", ">"} & {line.get_marker() for line in axes.lines if not line.get_clip_on()}
    assert "arrowhead" in footnote(canvas)


def test_different_points_are_never_averaged_together(data):
    canvas = draw(plot(by=["policy"]), data)
    assert list(canvas.legend) == ["busy", "metronome, vacation=50us", "metronome, vacation=1ms"]
    assert {row["n"] for row in canvas.data} == {5}


def test_models_are_named_and_a_point_without_the_key_spans_the_axis(data):
    model = Curve(label="Equation 4", x=[50, 1000], y=[0.3, 0.1])
    canvas = draw(plot(x="vacation", where={"rate": "1Mpps"}, references=[model]), data)
    assert list(canvas.legend) == ["busy", "metronome", "Equation 4 (model)"]
    assert canvas.panels[0].get_xlabel() == "Vacation (µs)"
    assert list(canvas.panels[0].lines[0].get_ydata()) == pytest.approx([1, 1], abs=0.02)
    assert {row["source"] for row in canvas.data} == {"measured", "model"}


def test_bars_keep_their_labels_inside_the_figure(data):
    canvas = draw(plot(x="policy", style="bars", where={"rate": "1Mpps"}), data)
    (axes,) = canvas.panels
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([1, 0.2, 0.2], abs=0.02)
    assert min(label.get_window_extent().x0 for label in axes.get_yticklabels()) >= 0


def test_a_long_label_beside_short_ticks_stays_inside_the_figure(tmp_path):
    values = {"offered_pps": 3e6, "dut_cycles": 1e9}
    result = write_run(tmp_path, measure=lambda *_: Readings(dict(values)), repeats=1)
    canvas = draw(plot(y=list(values)), Dataset([result]))
    canvas.figure.canvas.draw()
    assert min(axes.yaxis.label.get_window_extent().x0 for axes in canvas.panels) >= 0


def test_a_policy_has_one_colour_and_every_line_its_own_marker():
    lines = [{"policy": "busy"}, {"policy": "metronome"}, {"policy": "metronome"}, {"dut": "xdp"}]
    together = looks(lines)
    assert looks(lines[1:2])[0] == together[1]
    assert len({look.line["marker"] for look in together}) == 4


def test_histograms_are_merged_over_repeats(data):
    where = {"rate": "1Mpps", "policy": "busy"}
    fields = {"name": "a", "title": "A", "histogram": "latency", "where": where}
    canvas = draw(HistogramPlot(**fields), data)
    assert "n = 5 trials, 3,000 samples" in footnote(canvas)
    assert canvas.data[0]["tail"] == 1
    median_us = next(row["latency_us"] for row in canvas.data if row["tail"] <= 0.5)
    assert median_us == pytest.approx(2, rel=0.1)
    bins = draw(HistogramPlot(**fields, style="density"), data).data
    width_us = bins[1]["latency_us"] - bins[0]["latency_us"]
    assert sum(row["density"] for row in bins) * width_us == pytest.approx(1, abs=0.011)


def test_what_was_not_measured_is_named_and_not_drawn(data):
    assert draw(plot(y=["system_watts"]), data) is None
    panels = [("power", "package_watts"), ("power", "system_watts")]
    canvas = draw(SeriesPlot(name="a", title="A", panels=panels, where={"rate": "1Mpps"}), data)
    assert len(canvas.panels) == 1 and "Not measured: system_watts" in footnote(canvas)


def test_search_results_show_lower_bounds_as_such(tmp_path):
    rows = [
        {"size": size, "goal": "0%", "repeat": i, "throughput_pps": 1e6 + i, "at_least": size > 64}
        | {"limited_by": "link" if size > 64 else "dut"}
        for size in (64, 1518)
        for i in range(3)
    ]
    result = write_run(tmp_path, repeats=1, findings=lambda _: Findings(results=rows))
    canvas = draw(plot(table="results", x="size", y=["throughput_pps"]), Dataset([result]))
    assert [(row["n"], row["at_least"]) for row in canvas.data] == [(3, False), (3, True)]
    assert "limited by the link" in footnote(canvas)
