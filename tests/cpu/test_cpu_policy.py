"""The CPU back end's choices that no result shows: panel heights and the cgroup quota."""

import pytest

from pywarp._cpu.common import quota
from pywarp._cpu.regions.passes import lines_in_tile


@pytest.mark.parametrize(
    ("line", "lines"),
    [(10**6, 1), (8193, 1), (8192, 2), (2049, 4), (2048, 8), (328, 32), (327, 50)],
)
def test_panel_lines(line, lines):
    # The budget there is 2**14 elements.
    assert lines_in_tile(50, line) == lines


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/a/b", {"a/b/cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        ("0::/hidden", {"cpu.max": "200000 100000"}, 2),
        ("0::/a", {"a/cpu.max": "max 100000"}, quota.MOST_THREADS),
        (
            "4:cpu,cpuacct:/a",
            {
                "cpu,cpuacct/a/cpu.cfs_quota_us": "400000",
                "cpu,cpuacct/a/cpu.cfs_period_us": "100000",
            },
            4,
        ),
        (
            "4:cpu:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
            quota.MOST_THREADS,
        ),
        ("", {}, quota.MOST_THREADS),
    ],
)
def test_cgroup_quota(tmp_path, membership, files, cpus):
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text and f"{text}\n")
    assert quota.cgroup_quota(str(tmp_path / "cgroup"), str(tmp_path)) == cpus
