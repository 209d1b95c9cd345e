"""What Ansible would turn into another value is refused, and what it would keep is read."""

import pytest

from pollbench.analysis.errors import InputError
from pollbench.testbed.inventory import load_labs
from tests.inventory.test_inventory import DESCRIPTION, INI, YAML, with_dut

BMC = "pollbench_bmc_address=bmc.test pollbench_bmc_password"


def load(folder, name, text):
    (folder / name).write_text(text)
    return load_labs(folder / name)


@pytest.mark.parametrize(
    ("on_host", "in_group", "message"),
    [
        ("pollbench_cores=0x1", "", ":2: pollbench_cores: .*core mask"),
        ("ansible_port=0o22", "", ":2: ansible_port: .*change this number"),
        (f"{BMC}=abc#123", "", ":2: pollbench_bmc_password: .*cut it at the #"),
        (f"{BMC}=ab\\c123", "", ":2: pollbench_bmc_password: .*backslash"),
        (f"{BMC}='123.10'", "", ":2: pollbench_bmc_password: .*another value"),
        ("ansible_user=a ansible_user=b", "", ":2: ansible_user is also on line 2"),
        ("", "ansible_password=123#abc", ":8: ansible_password: .*another value"),
        ("", "ansible_password=1_123", ":8: ansible_password: .*another value"),
        ("", "ansible_user=bench  # ours", ":8: ansible_user: .*comment"),
        ("", "pollbench_bmc_sensor=Power ; of PSU 1", ":8: pollbench_bmc_sensor: .*comment"),
        ("", "pollbench_cores=10-12", ":8: pollbench_cores is also on line 7"),
        ("", "[other]\nn[a:z][a:z][a:z]", ":9: ranges name more than 2,000 hosts"),
    ],
)
def test_ini(tmp_path, on_host, in_group, message):
    with pytest.raises(InputError, match=rf"lab\.ini{message}") as caught:
        load(tmp_path, "lab.ini", INI.replace("left", f"left {on_host}") + in_group)
    assert "123" not in str(caught.value).partition("lab.ini")[2]


@pytest.mark.parametrize(
    "lines",
    [
        ["ansible_port: 022"],
        ["ansible_user: 0123"],
        ["ansible_user: no"],
        ["ansible_password: 1.10"],
        ["ansible_become_password: #secret"],
        ["pollbench_cores: 0xc"],
        ["secret: 0123", "ansible_password: '{{ secret }}'"],
    ],
    ids=str,
)
def test_yaml(tmp_path, lines):
    with pytest.raises(InputError, match=rf"lab\.yml:6: {lines[0].partition(':')[0]}: YAML would"):
        load(tmp_path, "lab.yml", with_dut(*lines))


def test_values_that_were_written_with_care_arrive_whole(tmp_path):
    text = INI.replace("left", f"left {BMC}='abc#123'").replace("00.1\n", "00.1  # in rack 2\n")
    text += "pollbench_hugepages_mb=4096  # each\nother=0x1 # not ours\n"
    text += "[dut:vars]\npollbench_bmc_user='0123'\n"
    (lab,) = load(tmp_path, "lab.ini", text)
    assert (lab.dut.bmc.user, lab.dut.bmc.password) == ("0123", "abc#123")
    assert lab.describe() == DESCRIPTION


def test_a_suffix_in_capitals(tmp_path):
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/left.YML").write_text("pollbench_cores: 7\n")
    assert load(tmp_path, "LAB.YML", YAML)[0].dut.cores == (7,)
