"""pollbench: what each way of waiting for packets costs in latency, CPU and watts.

The public names are in __init__.pyi. They load on first use, which keeps the command line quick to
start.
"""

import sys

import lazy_loader

from pollbench._moved import Finder

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
sys.meta_path.insert(0, Finder())
