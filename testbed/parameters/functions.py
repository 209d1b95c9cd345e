"""The network functions."""

from pollbench.testbed.parameters.c_parts import Chains, parts_of
from pollbench.testbed.parameters.kinds import PCI_ADDRESS

__all__ = ["FUNCTIONS", "PCI_ADDRESS", "Chains"]
FUNCTIONS = tuple(parts_of("function"))
