"""The part of pollbench that runs on a lab's host.

The controller sends these modules over the connection and calls their functions with JSON
arguments, so nothing is installed and no shell sees an argument. They use the standard library of
Python 3.9 alone, and import nothing of pollbench outside this package. An agent is a process of
its own that serves one controller, so its state lives at module level.
"""


class AgentError(Exception):
    """Reaches the controller as a LabError with the same cause and fix."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
