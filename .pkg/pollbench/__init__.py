"""pollbench: what each way of waiting for packets costs in latency, CPU and watts."""

__version__ = "0.1.0"
