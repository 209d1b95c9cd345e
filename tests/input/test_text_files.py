"""Inventories and scenario files, as they are saved, pasted and overdone."""

import pytest

from pollbench.analysis.errors import InputError
from pollbench.scenarios.framework.table import find_scenario
from pollbench.testbed.inventory import load_labs
from tests.input.editors import EDITORS, UNREADABLE
from tests.inventory.test_inventory import DESCRIPTION, INI, YAML, with_dut

SCENARIO = '''\
import pollbench

class Mine(pollbench.Scenario):
    """Für 200 µs."""
    defaults = {"vacation": "200 µs"}
'''
GROUP_VARIABLES = "# für alle\npollbench_bmc_sensor: Pwr Consumption\n"
CLEAN = {
    "lab.yml": (YAML, DESCRIPTION),
    "hosts": (YAML, DESCRIPTION),
    "lab.ini": (INI, DESCRIPTION),
    "group_vars/dut.yml": (GROUP_VARIABLES, "Pwr Consumption"),
    "mine.py": (SCENARIO, {"vacation": "200 µs"}),
}
ALIASES = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if name.endswith(".py"):
            return find_scenario(str(path)).defaults
        if name.startswith("group_vars"):
            (tmp_path / "lab.yml").write_text(YAML)
            return load_labs(tmp_path / "lab.yml")[0].dut.bmc.sensor
        return load_labs(path)[0].describe()

    return read


@pytest.mark.parametrize("editor", EDITORS)
@pytest.mark.parametrize("name", CLEAN)
def test_every_editor_gives_the_clean_files_result(read, name, editor):
    text, expected = CLEAN[name]
    assert read(name, EDITORS[editor](text)) == expected


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        *UNREADABLE.values(),
        (lambda text: f"#\n# für\n{text}".encode("cp1252"), ":2: this line is not UTF-8"),
        (lambda text: text.replace(" ", "\xa0").encode(), r"U\+00A0"),
        (lambda text: text.encode() + b"#\n" * 600_000, "too large\nThe limit is 1 MB"),
    ],
    ids=[*UNREADABLE, "ANSI", "no-break spaces", "too large"],
)
@pytest.mark.parametrize("name", CLEAN)
def test_another_encoding_is_named_with_its_file(read, name, save, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(name, save(CLEAN[name][0]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lab.ini", INI.replace("left ", "left\t")),
        ("lab.ini", INI.replace("2-5,8", "2-5, 8,")),
        ("lab.yml", with_dut("# \u201cquoted\u201d\xa0remark", 'note: "a\xa0b"', "n: 010")),
        ("lab.yml", with_dut("a: &shared {x: 1}", "b: {<<: *shared, x: 2}")),
        *(("lab.yml", YAML.replace("25Gbps", s)) for s in ("25g", "25 GbE", "25 Gbit/s", "25000M")),
    ],
    ids=range(8),
)
def test_harmless_variations_load(read, name, text):
    assert read(name, text) == DESCRIPTION


MISTAKES = {
    "lab.yml:2: .*a comma ends a value": YAML.replace('"2-5,8"', "2-5,8"),
    "lab.yml:2: .*fraction with a point": YAML.replace("25Gbps", "2,5Gbps"),
    "lab.ini:6: .*comma .* within its number": INI.replace("25G", "2,5G"),
    "lab.ini:7: .*'2-5;8' is not a CPU number": INI.replace("2-5,8", "2-5;8"),
    "lab.ini:1: a separator follows the group's name": INI.replace("\n", ";;\n"),
    "lab.yml:2: .*Indent with spaces": YAML.replace("  ", "\t"),
    "lab.yml:2: .*left double quotation mark": YAML.replace('"2-5,8"', "\u201c2-5\u201d"),
    "lab.yml:5: .*zero width space": YAML.replace("left", "left\u200b"),
    "lab.yml:6: pollbench_cores: YAML would change": with_dut("pollbench_cores: [9, 010]"),
    "lab.yml:7: pollbench_cores is also on line 6": with_dut(*["pollbench_cores: 1"] * 2),
    "lab.yml:6: .*ansible_port: '²' is not a number": with_dut("ansible_port: ²"),
    "lab.yml:6: nested deeper than 32": with_dut(f"a: {'[' * 40}{']' * 40}"),
    "lab.yml:7: nested deeper than 32": with_dut("a:", "- " * 100_000),
    "lab.yml:6: nested deeper": with_dut("pollbench_cores: &itself [*itself]"),
    "lab.yml:11: more than 100,000 values": with_dut("a0: &a0 [1, 2, 3]", *ALIASES),
    "lab.ini:9: ranges name more than 2,000 hosts": f"{INI}[more]\nh[1:999]-[1:999]\n",
    "mine.py, line 2: SystemExit": "import sys\nsys.exit(0)\n",
    "mine.py: `defaults` is no dict": SCENARIO.replace('": "', '", "'),
    "mine.py, line 1: SyntaxError: too many nested": "[" * 1000,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused_by_name_and_line(read, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read(message[:7], MISTAKES[message])


@pytest.mark.parametrize(
    "lines",
    [["pollbench_bmc_password: 0123456"], ["pollbench_bmc_password: x0123456"] * 2],
    ids=["octal", "twice"],
)
def test_a_refusal_does_not_show_the_password(read, lines, capfd):
    with pytest.raises(InputError, match="pollbench_bmc_password") as refusal:
        read("lab.yml", with_dut("pollbench_bmc_address: 127.0.0.1", *lines))
    assert "123456" not in str(refusal.value) + "".join(capfd.readouterr())


def test_a_refused_file_in_a_folder_of_inventories_is_not_passed_over(tmp_path):
    (tmp_path / "lab.yml").write_text(YAML)
    (tmp_path / "more.yml").write_text("all:\n  vars: {pollbench_cores: 6,7}\n")
    with pytest.raises(InputError, match=r"more\.yml:2"):
        load_labs(tmp_path)
