"""Debian 13 with only those libraries and drivers of DPDK that RHEL 9's package of 23.11 has."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.distros.roots import HOME, QUICK, TRIXIE, Entered, as_options

pytestmark = [pytest.mark.distros, pytest.mark.timeout(3600)]
# Those that no DPDK is without, those that the package enables, and its drivers but the NICs'.
KEPT = {
    *("argparse", "cmdline", "eal", "ethdev", "hash", "kvargs", "log", "mbuf", "mempool", "meter"),
    *("net", "pci", "rcu", "ring", "stack", "telemetry"),
    *("bbdev", "bitratestats", "bpf", "cryptodev", "dmadev", "gro", "gso", "ip_frag"),
    *("latencystats", "member", "metrics", "pcapng", "pdump", "security", "vhost"),
    *("bus_pci", "bus_vdev", "mempool_ring", "net_failsafe", "net_ring", "net_tap"),
    *("net_vhost", "net_virtio"),
}
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def rewrite(path, pattern):
    """Into a new file, since the old one is shared with the whole root."""
    text = re.sub(pattern, "", path.read_text())
    path.unlink()
    path.write_text(text)


def keep_only(root, kept):
    gone = set()
    for path in [*root.folder.glob(f"{LIBRARIES}/**/librte_*")]:
        if (name := path.name.partition(".")[0].removeprefix("librte_")) not in kept:
            gone.add(name)
            path.unlink()
    names = "|".join(gone)
    for path in [*root.folder.glob("usr/include/dpdk/rte_*.h")]:
        if re.fullmatch(rf"rte_({names})(_\w+)?\.h", path.name):
            path.unlink()
    for path in root.folder.glob(f"{LIBRARIES}/pkgconfig/libdpdk*.pc"):
        rewrite(path, rf" -l(rte_({names})\b|:librte_({names})\.a)")
    (config,) = root.folder.glob("usr/include/**/rte_build_config.h")
    rewrite(config, rf"#define RTE_(LIB_)?({names.upper()}) 1\n")


@contextmanager
def reduced(whole, name, kept):
    """A copy by hard links. Only its builds outlive it."""
    root = Entered(whole.folder.with_suffix(f".{name}"))
    builds, saved = root.outside(f"{HOME}/.cache/pollbench"), whole.outside(f"{HOME}/{name}")
    shutil.rmtree(root.folder, ignore_errors=True)
    subprocess.run(["cp", "-al", whole.folder, root.folder], check=True)
    shutil.rmtree(root.outside(f"{HOME}/.cache"), ignore_errors=True)
    builds.parent.mkdir()
    builds.symlink_to(f"../{name}")
    root.outside(f"{HOME}/{name}").mkdir(exist_ok=True)
    try:
        keep_only(root, kept)
        yield root
    finally:
        shutil.rmtree(saved, ignore_errors=True)
        root.outside(f"{HOME}/{name}").rename(saved)
        shutil.rmtree(root.folder)


@pytest.fixture(scope="module")
def red_hat(installed):
    with reduced(installed(TRIXIE), "red-hat", KEPT) as root:
        root.provision("CFLAGS=-Werror")
        yield root


def test_it_builds_and_the_doctor_names_what_is_lacking(red_hat):
    for name in ("librte_power*", "librte_ipsec*", "rte_power_cpufreq.h", "rte_ipsec.h"):
        assert not any(red_hat.folder.glob(f"usr/**/{name}"))
    lacks = red_hat.provision()["dpdk_lacks"]
    assert set(lacks) == {
        *("power", "acl", "ipsec", "crypto_ipsec_mb", "crypto_openssl", "mempool_stack"),
        *("net_memif", "net_pcap", "net_af_xdp", "net_af_packet"),
    }
    said = red_hat.run("pollbench", "doctor")
    for name in lacks:
        assert re.search(rf"it lacks the (library|driver) {name},", said), said
    assert re.search("link=vhost +frames pass", said), said


def test_the_demo_and_a_run_that_names_no_link_take_vhost(red_hat):
    demo = red_hat.trials("quickstart")
    assert {trial["policy"] for trial in demo} == {"busy", "metronome", "auto"}
    (backoff,) = red_hat.trials("sweep", policy="backoff")
    assert {trial["link"] for trial in (*demo, backoff)} == {"vhost"}
    assert backoff["received"] == backoff["sent"] > 0
    assert "lacks the library power" in red_hat.outside(f"{HOME}/result/report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "lacking"),
    [
        ({"link": "memif"}, "the driver net_memif"),
        ({"link": "replay", "rate": "max"}, "the driver net_pcap"),
        ({"link": "veth"}, "the driver net_af_xdp"),
        ({"mempool": "stack"}, "the driver mempool_stack"),
        ({"nf": "ipsec"}, "the library ipsec"),
        ({"nf": "aes"}, "a software crypto driver"),
        ({"nf": "aes", "crypto_device": "openssl"}, "the driver crypto_openssl"),
    ],
)
def test_a_run_that_asks_for_a_lacking_part_is_told_which(red_hat, settings, lacking):
    options = as_options(QUICK | settings)
    said = red_hat.run("pollbench", "run", "sweep", "--out", "/tmp/out", *options, status=3)
    assert f"DPDK lacks {lacking}" in said


def test_the_forwarder_says_so_too_when_it_is_started_by_hand(red_hat):
    (program,) = red_hat.outside(f"{HOME}/red-hat").glob("builds/*/bin/pollbench-forwarder")
    eal = ["--no-huge", "--no-shconf", "--no-pci", "-m", "256", "--lcores=0@0,1@0"]
    argv = [f"/{program.relative_to(red_hat.folder)}", *eal, "--vdev=net_ring0", "--", "--nf=ipsec"]
    assert "ipsec needs DPDK's ipsec library" in red_hat.run(*argv, status=3)


def test_it_builds_without_cryptodev_too(installed):
    # vhost is built on that library, so memif stands in.
    kept = KEPT - {"cryptodev", "security", "vhost", "net_vhost"} | {"net_memif"}
    with reduced(installed(TRIXIE), "no-crypto", kept) as root:
        assert "cryptodev" in root.provision("CFLAGS=-Werror")["dpdk_lacks"]
        (trial,) = root.trials("sweep")
        assert trial["received"] == trial["sent"] > 0
