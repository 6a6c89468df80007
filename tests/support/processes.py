"""Running test code in a fresh interpreter."""

import os
import subprocess
import sys
from pathlib import Path


def start(code, **variables):
    """The finished process. It imports from the same places as this one."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OMP_", "PYWARP_"))
    }
    environment = inherited | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
    command = [sys.executable, "-P", "-X", "faulthandler", "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def output(code, **variables):
    process = start(code, **variables)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def isolated(function, *arguments, first="", **variables):
    """Call a module-level function, after the code `first`. It fails by raising."""
    module, name = function.__module__, function.__name__
    return output(f"{first}\nfrom {module} import {name}\n{name}(*{arguments!r})", **variables)


def memory(field):
    """A figure of /proc/self/status, in bytes."""
    status = Path("/proc/self/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024
