import re
import shlex
from pathlib import Path

import pytest
from tests.inventory.test_inventory import YAML
from tests.needs import need_root

import pollbench
from pollbench.testbed.duts.placeholders import fill

SHIPPED = Path(__file__).parents[2] / "docs/examples/recipes"
HOSTILE = "a b'; touch $(pwd)/x \"{eal}"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_values_stay_text():
    known = {"word": [HOSTILE], "eal": ["-l", "1 2"]}
    assert fill("p {eal} --x={word} {word} {{y}} ${HOME}", known) == [
        *("p", "-l", "1 2", f"--x={HOSTILE}", HOSTILE, "{y}", "${HOME}")
    ]
    *_, script = fill("sh -ec 'p {eal} --x={word}'", known)
    assert shlex.split(script) == ["p", "-l", "1 2", f"--x={HOSTILE}"]
    with pytest.raises(pollbench.InputError, match="within quotes"):
        fill("""sh -c 'echo "{word}"'""", known)


def test_two_recipes_run_their_steps_and_compare_by_label(cli, quick, faulty_dut):
    for name in ("mine", "yours"):
        Path(f"{name}.yml").write_text(
            f"label: {name.title()} switch\n"
            f"start: {faulty_dut} {{eal}} -- --drop-every={{every}}\n"
            "ready: sh -c 'test -e {folder}/seen || ! touch {folder}/seen'\n"
            f"stop: sh -c 'echo {{note}} {{every}} >>{Path.cwd()}/stopped'\n"
            f'keys:\n  note: "$(exit)"\n  every: {10 if name == "mine" else 4}\n'
        )
    keys = quick | {"dut": "./mine.yml,./yours.yml", "baseline": "dut=./yours.yml"}
    shown = cli("run", "sweep", "--dry-run", every=7, **keys).stdout
    assert re.search(r"start: \S+ --lcores .*net_memif0,socket=SCRATCH.* --drop-every=7\n", shown)
    said = cli("run", "sweep", "--out", "out", **keys).stdout
    losses = {row["dut_label"]: row["loss_ratio"] for row in cli.export("out") if row["valid"]}
    assert losses == pytest.approx({"Mine switch": 0.1, "Yours switch": 0.25}, abs=0.01)
    assert set(Path("stopped").read_text().splitlines()) == {"$(exit) 10", "$(exit) 4"}
    assert re.search(r"Yours switch.*: Mine switch", said)


def test_a_command_that_is_set_twice_is_swept(cli):
    sets = [f"--set=dut_command=true {{eal}} --{name}=1,2" for name in "ab"]
    shown = cli("run", "sweep", "--dry-run", *sets, dut="command").stdout
    assert "2 points" in shown and re.search(r"start: true --lcores .* --b=1,2\n", shown)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("strat: true\n", "strat: .*\nDid you mean 'start'"),
        ("start: true {brust}\nkeys: {burst: 1}\n", "{brust} has no value\nDid you mean 'burst'"),
        ("start: a | b\n", "is not one command"),
        ("start: a\nstart: b\n", r"mine\.yml:2: start is also on line 1"),
        ("start: a\nkeys: {rate: 1}\n", "rate, which is already a key"),
        ("start: a\nkeys: {x: {defualt: 1}}\n", "Did you mean 'default'"),
        ("", r"mine\.yml: "),
    ],
)
def test_a_mistake_in_a_recipe(text, message):
    Path("mine.yml").write_text(text)
    with pytest.raises(pollbench.InputError, match=message):
        pollbench.run("sweep", dut="./mine.yml")


def test_the_shipped_recipes_are_planned_on_a_cabled_lab(cli):
    Path("lab.yml").write_text(YAML)
    duts = f"{SHIPPED}/vpp.yml,{SHIPPED}/grout.yml"
    shown = cli("run", "sweep", "--lab", "lab.yml", "--dry-run", dut=duts).stdout
    assert "dev 0000:3b:00.1 '{' name p1" in shown and "p0 devargs 0000:3b:00.0" in shown


def test_frames_are_found_again_in_a_tunnel_that_the_dut_adds(quick):
    need_root("make the veth link")
    keys = quick | {"dut": str(SHIPPED / "vxlan.yml"), "size": 200}
    (row,) = pollbench.run("sweep", **keys).valid_trials.to_dict("records")
    assert row["received"] > 0.8 * row["sent"]
    assert row["gen_total_received_bytes"] == 250 * row["gen_total_received"]


def test_frames_are_found_again_when_the_dut_takes_them_out_of_a_tunnel(quick):
    need_root("make the veth link")
    text = (SHIPPED / "vxlan.yml").read_text().replace("198.19.", "198.18.")
    text = text.replace("dev {port1}", "dev {port0}").replace("set {port0}", "set {port1}")
    Path("out.yml").write_text(text)
    keys = quick | {"dut": "./out.yml", "size": 200, "vxlan": 42, "gateway": "198.18.255.254"}
    keys |= {"src_ip": "198.18.255.1", "dst_mac": "02:00:00:00:09:09"}
    (row,) = pollbench.run("sweep", **keys).valid_trials.to_dict("records")
    assert row["received"] > 0.8 * row["sent"]
    assert row["gen_total_received_bytes"] == 150 * row["gen_total_received"]
