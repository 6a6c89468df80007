"""The CPU back end's choices that no result shows: panel heights and the cgroup quota."""

import pytest

from pywarp._cpu.common import panels, threads


@pytest.mark.parametrize(
    ("budget", "lines"),
    [(1, 1), (999, 1), (2000, 2), (7999, 4), (8000, 8), (49_999, 32), (50_000, 50), (10**9, 50)],
)
def test_panel_lines(budget, lines):
    # A line costs 2 * (100 * 130 // 50 + 2 * 3 * 40) = 1000 elements.
    assert panels.panel_lines(2, (100, 130), (50, 40), (2, 3), budget) == lines


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/a/b", {"a/b/cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        ("0::/hidden", {"cpu.max": "200000 100000"}, 2),
        ("0::/a", {"a/cpu.max": "max 100000"}, threads.MOST),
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
            threads.MOST,
        ),
        ("", {}, threads.MOST),
    ],
)
def test_cgroup_quota(tmp_path, membership, files, cpus):
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text and f"{text}\n")
    assert threads.cgroup_quota(str(tmp_path / "cgroup"), str(tmp_path)) == cpus
