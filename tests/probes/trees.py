"""Stand-ins for the parts of /sys that a virtual machine lacks."""

from pollbench.testbed.agent.meters.base import Report

CPU = "devices/system/cpu"
INTEL = "cpu:type:x86,ven0000fam0006mod0055:feature:,0000"
AMD = "cpu:type:x86,ven0002fam0019mod0001:feature:,0000"


def write(root, files):
    """Each file is replaced whole, since a sampler may be reading it."""
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(".partial")
        partial.write_text(f"{text}\n")
        partial.replace(path)
    return root


def under(folder, **files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def contents(root):
    return {
        str(path.relative_to(root)): path.read_text().strip()
        for path in root.rglob("*")
        if path.is_file()
    }


def power_management(root, cpus):
    """acpi-cpufreq with three frequencies, and four idle states of which C6 is disabled."""
    files = {f"{CPU}/cpufreq/boost": 1}
    for cpu in cpus:
        files |= under(
            f"{CPU}/cpu{cpu}/cpufreq",
            scaling_driver="acpi-cpufreq",
            scaling_governor="ondemand",
            scaling_available_governors="ondemand performance powersave",
            scaling_available_frequencies="2101000 1500000 800000",
            scaling_min_freq=800000,
            scaling_max_freq=1500000,
            scaling_cur_freq=1500000,
            cpuinfo_min_freq=800000,
            cpuinfo_max_freq=3700000,
        )
        for n, name in enumerate(("POLL", "C1", "C1E", "C6")):
            state = f"{CPU}/cpu{cpu}/cpuidle/state{n}"
            files |= under(state, name=name, disable=int(name == "C6"), time=0)
    return write(root, files)


def powercap(root, zones, vendor=INTEL, range_uj=262143328850):
    """`zones` gives the name in each folder."""
    files = {f"{CPU}/modalias": vendor, "class/powercap/intel-rapl/enabled": 1}
    for folder, name in zones.items():
        zone = f"class/powercap/{folder}"
        files |= under(zone, name=name, energy_uj=0, max_energy_range_uj=range_uj)
    return write(root, files)


def report_of(meter, *samples):
    report = Report()
    meter.read(list(samples), report)
    return report
