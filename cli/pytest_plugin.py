"""The `lab` fixture and the --lab options, for tests that assert on measurements.

pytest loads this module in every project that has pollbench installed, so it imports little.
"""

import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.scenarios.framework.base import Scenario


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pollbench")
    group.addoption("--lab", metavar="FILE", help="an Ansible inventory; default: this machine")
    group.addoption("--lab-out", metavar="DIR", help="keep the result folders and reports here")
    group.addoption(
        "--lab-wait", metavar="TIME", default="0s", help="how long to queue for a host in use"
    )


@dataclass(frozen=True)
class LabRunner:
    inventory: str | None
    wait: str
    folders: Iterator[Path]
    write_reports: bool

    def run(self, scenario: "str | type[Scenario] | Scenario", **settings: Any) -> "Result":
        """As `pollbench.run`. Bad input, a lab failure or an unmeasured point fails the test."""
        __tracebackhide__ = True
        from pollbench.analysis.errors import PollbenchError
        from pollbench.analysis.report import write_report
        from pollbench.analysis.units import parse_seconds
        from pollbench.scenarios.framework import execution

        try:
            wait_s, out = parse_seconds(self.wait), next(self.folders)
            result = execution.run(scenario, lab=self.inventory, out=out, wait_s=wait_s, **settings)
        except PollbenchError as error:
            if self.write_reports and isinstance(error, execution.UnmeasuredError):
                write_report([error.result])
            raise pytest.fail.Exception(f"pollbench: {error}", pytrace=False) from None
        if self.write_reports:
            write_report([result])
        return result


@pytest.fixture
def lab(request: pytest.FixtureRequest, tmp_path: Path) -> LabRunner:
    """Runs pollbench scenarios on the lab that --lab names: `lab.run("sweep", rate="1Mpps")`."""
    option = request.config.getoption
    root = Path(option("--lab-out") or tmp_path)
    # The hash tells apart tests of one name in different files.
    digest = hashlib.sha256(request.node.nodeid.encode()).hexdigest()[:6]
    name = re.sub(r"[^\w.-]+", "_", request.node.name)[:80]
    candidates = (root / f"{name}-{digest}-{number}" for number in itertools.count(1))
    folders = (folder for folder in candidates if not folder.exists())
    return LabRunner(option("--lab"), option("--lab-wait"), folders, bool(option("--lab-out")))
