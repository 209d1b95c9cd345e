"""Runs one of the roles' modules on this machine without the second that Ansible takes to start."""

import json
import subprocess
import sys

from pollbench.testbed.build import PLAYBOOKS

PRELUDE = (
    "import ansible.module_utils as utils\n"
    f"utils.__path__.append({str(PLAYBOOKS / 'module_utils')!r})\n"
)


def run_code(code, arguments, launcher=(), env=None):
    done = subprocess.run(
        [*launcher, sys.executable, "-c", PRELUDE + code],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": arguments}),
        capture_output=True,
        text=True,
        env=env,
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def run_module(module, *, check=False, env=None, **arguments):
    path = PLAYBOOKS / f"library/pollbench_{module}.py"
    code = f"import runpy; runpy.run_path({str(path)!r}, run_name='__main__')"
    return run_code(code, arguments | {"_ansible_check_mode": check}, env=env)
