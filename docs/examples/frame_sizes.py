from pollbench import Scenario


class FrameSizes(Scenario):
    """CPU time per frame, for small and large frames."""

    defaults = {"size": [64, 1518], "policy": ["busy", "metronome"], "rate": "100kpps"}

    def measure(self, bench, point, seed):
        readings = super().measure(bench, point, seed)
        cpu_cores, rx_pps = readings.number("cpu_cores"), readings.number("rx_pps")
        cost_ns = 1e9 * cpu_cores / rx_pps if cpu_cores and rx_pps else None
        readings.set("cpu_per_frame_ns", cost_ns, "no frame came back")
        return readings
