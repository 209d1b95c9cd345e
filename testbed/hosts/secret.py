"""Passwords, kept out of reprs and asked for at most once."""

import getpass
import sys
import threading

_ONE_PROMPT_AT_A_TIME = threading.Lock()


class Secret:
    def __init__(self, prompt: str, value: str | None = None) -> None:
        self._prompt = prompt
        self.value = value

    def ask(self) -> str | None:
        """The value, from the terminal if it is not known yet. None if there is no terminal."""
        with _ONE_PROMPT_AT_A_TIME:
            if self.value is None and sys.stdin is not None and sys.stdin.isatty():
                self.value = getpass.getpass(self._prompt)
        return self.value
