"""Mirrors the sources into another folder, writing only what differs, so that make does little."""

import sys
from pathlib import Path


def sources(root):
    paths = [*root.glob("pywarp/**/*"), *root.glob("tests/**/*")]
    paths += [root / name for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE")]
    return {p.relative_to(root) for p in paths if p.is_file() and p.suffix not in (".so", ".pyc")}


def mirror(source, target):
    wanted, present = sources(source), sources(target)
    for name in present - wanted:
        (target / name).unlink()
    for name in wanted:
        content = (source / name).read_bytes()
        if name not in present or (target / name).read_bytes() != content:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(content)


if __name__ == "__main__":
    mirror(*map(Path, sys.argv[1:]))
