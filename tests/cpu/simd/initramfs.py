"""Writes a cpio archive of all that this Python needs to run the tests in the current folder."""

import importlib.metadata
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

PACKAGES = "numpy pytest hypothesis threadpoolctl iniconfig packaging pluggy pygments"
UNUSED = {"site-packages", "test", "tests", "idlelib", "ensurepip", "lib2to3", "tkinter"}


def files_under(folder):
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in UNUSED]
        yield from (Path(parent, n) for n in names if not n.endswith(".a") and ".opt-" not in n)


def needed():
    paths = {Path(sys.executable).resolve(), Path("pyproject.toml").resolve()}
    for folder in (sysconfig.get_path("stdlib"), "pywarp", "tests"):
        paths.update(files_under(os.path.abspath(folder)))
    for name in [*PACKAGES.split(), "sortedcontainers"]:
        files = importlib.metadata.files(name)
        paths.update(file.locate() for file in files if not {"..", "tests"} & set(file.parts))
    paths = {path for path in paths if path.exists()}
    binaries = [sys.executable, *(path for path in paths if path.suffix == ".so")]
    libraries = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    paths.update(Path(os.path.normpath(p)) for p in re.findall(r"(/\S+) \(0x", libraries))
    return sorted(paths.union(*(path.parents for path in paths)))


def entry(path):
    """One record of the "newc" format. Links are followed."""
    name, status = os.fsencode(path.relative_to("/")) + b"\0", path.stat()
    content = path.read_bytes() if path.is_file() else b""
    fields = 0, status.st_mode, 0, 0, 1, int(status.st_mtime), len(content), *[0] * 4, len(name), 0
    header = b"070701" + b"%08x" * 13 % fields + name
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))


if __name__ == "__main__":
    sys.stdout.buffer.writelines(map(entry, needed()))
