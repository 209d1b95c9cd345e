"""Prints what a play does as JSON lines, which `pollbench provision` turns into its own output."""

from __future__ import annotations

import json
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "pollbench_events"

    def _emit(self, kind: str, host: str, text: str) -> None:
        self._display.display(json.dumps({"kind": kind, "host": host, "text": str(text)}))

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._emit("task", "", task.name)

    def v2_runner_on_ok(self, outcome: Any) -> None:
        host, task = outcome.host.get_name(), outcome.task
        for result in outcome.result.get("results", [outcome.result]):
            if result.get("changed"):
                for change in result.get("changes") or [task.name[:1].lower() + task.name[1:]]:
                    self._emit("change", host, change)
            for note in result.get("notes", []):
                self._emit("note", host, note)
            if task.action.endswith("debug"):
                self._emit("note", host, result["msg"])

    def v2_runner_on_failed(self, outcome: Any, ignore_errors: bool = False) -> None:
        for result in outcome.result.get("results", [outcome.result]):
            if not ignore_errors and result.get("failed", "results" not in outcome.result):
                text = f"{result.get('msg', '')}\n{result.get('module_stderr', '')}".strip()
                self._emit("failure", outcome.host.get_name(), text)

    def v2_runner_on_unreachable(self, outcome: Any) -> None:
        self._emit("failure", outcome.host.get_name(), outcome.result.get("msg", "unreachable"))
