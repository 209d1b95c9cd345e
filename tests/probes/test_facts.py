import json

from pollbench.testbed.agent import facts
from tests.probes.trees import CPU, under, write

PORT = "ffff:ff:1f.0"


def test_the_boot_line_keeps_its_tuning_and_no_secret():
    line = 'isolcpus=2-5 rd.iscsi.password="a secret" quiet intel_iommu=on -- token=secret'
    assert facts.boot_line(line) == "isolcpus=2-5 rd.iscsi.password=... quiet intel_iommu=on"


def test_a_server_is_described_and_what_it_does_not_tell_is_none(tmp_path):
    device, cpus = f"sys/bus/pci/devices/{PORT}", f"sys/{CPU}"
    memory = "".join(
        f"E:MEMORY_DEVICE_{n}_{field}\n"
        for n in (0, 1)
        for field in (f"SIZE={16 << 30}", "TYPE=DDR4", "SERIAL_NUMBER=S3R14L")
    )
    files = {
        "proc/cpuinfo": "model name : Xeon Silver\nflags : fpu",
        "run/udev/data/+dmi:id": memory,
        "sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages": 512,
        "sys/bus/pci/slots/3/address": PORT[:-2],
        f"{cpus}/intel_pstate/no_turbo": 1,
        f"{device}/numa_node": 1,
    }
    for cpu in range(4):
        topology = {"physical_package_id": 0, "thread_siblings_list": f"{cpu % 2},{cpu % 2 + 2}"}
        files |= under(f"{cpus}/cpu{cpu}/topology", **topology)
        files[f"{cpus}/cpufreq/policy{cpu}/scaling_governor"] = "ondemand" if cpu else "powersave"
    write(tmp_path, files)
    # The list of capabilities starts at 0x40, and its second is PCI Express.
    config = bytearray(256)
    config[0x34], config[0x40:0x42], config[0x60] = 0x40, b"\x01\x60", 0x10
    config[0x68:0x6A] = (1 << 5 | 2 << 12).to_bytes(2, "little")
    (tmp_path / device / "config").write_bytes(config)

    found = facts.gather([PORT], root=str(tmp_path))
    assert (found["cpu_model"], found["sockets"], found["cores"]) == ("Xeon Silver", 1, 2)
    assert (found["dimms"], found["hugepages"]) == (["2 x 16384 MB DDR4"], {"node1 2048kB": 512})
    assert (found["power"]["governor"], found["power"]["turbo"]) == ("powersave, ondemand", False)
    port = found["ports"][PORT]
    assert (port["slot"], port["numa_node"]) == ("3", "1")
    assert (port["max_payload_bytes"], port["max_read_request_bytes"]) == (256, 512)
    assert found["microcode"] is None and port["driver"] is None
    assert "S3R14L" not in json.dumps(found)
