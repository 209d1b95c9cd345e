"""Tells the controller each host's variables as a playbook would get them."""

from __future__ import annotations

import json
import re
from typing import Any

from ansible.plugins.action import ActionBase

_READ = re.compile(r"group_names|(pollbench|ansible)_(?!facts).*")


def _describe(variables: Any) -> dict[str, Any]:
    values, errors = {}, {}
    for name in filter(_READ.fullmatch, variables):
        try:
            # Turning a value into text is what decrypts it.
            values[name] = json.loads(json.dumps(variables[name], default=str))
        except Exception as error:
            errors[name] = str(error).partition("\n")[0]
    return {"names": list(variables), "values": values, "errors": errors}


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        groups, hostvars = task_vars["groups"], task_vars["hostvars"]
        members = (host for role in self._task.args["roles"] for host in groups.get(role, ()))
        hosts = {host: _describe(hostvars[host]) for host in members}
        filled = sorted(name for name, own in groups.items() if own and name != "all")
        return {"notes": [json.dumps({"hosts": hosts, "groups": filled})]}
