"""Usage: python -m benchmarks [NAME...]. Exits 1 if a target is missed."""

import importlib
import pkgutil
import sys
from datetime import datetime
from pathlib import Path

import benchmarks


def main() -> None:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    known = [module.name for module in modules if not module.name.startswith("_")]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(known)}")
    root = Path("results") / f"bench-{datetime.now():%Y%m%d-%H%M%S}"
    missed = False
    print("| Benchmark | Figure | Measured | Target | Met |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or known:
        (root / name).mkdir(parents=True)
        for figure in importlib.import_module(f"benchmarks.{name}").measure(root / name):
            met = {True: "yes", False: "**no**", None: ""}[figure.met]
            cells = (f"`{name}`", figure.name, figure.measured, figure.target, met)
            print(f"| {' | '.join(cells)} |", flush=True)
            missed |= figure.met is False
    sys.exit(int(missed))


main()
