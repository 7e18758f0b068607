"""The limits of control groups, read from folders laid out as the kernel's are."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import nnklcpp as nk
from nnklcpp._runtime import containers
from nnklcpp._runtime.parallel import thread_count

VERSION_1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:cpuset:/\n0::/\n"


@pytest.fixture
def enter_groups(tmp_path, monkeypatch):
    def forget():
        containers.cpu_quota.cache_clear()
        containers.memory_limit.cache_clear()

    def enter(memberships, files):
        for name, text in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(containers, "_MEMBERSHIPS", tmp_path / "memberships")
        monkeypatch.setattr(containers, "_MOUNT", tmp_path)
        forget()

    yield enter
    forget()


def version_1_quota(quota):
    return {"cpu,cpuacct/cpu.cfs_quota_us": quota, "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/pod/app\n", {"pod/cpu.max": "5000 10000", "pod/app/cpu.max": "40000 10000"}, 1),
        (VERSION_1, version_1_quota("300000\n"), 3),
        (VERSION_1, version_1_quota("-1\n"), None),
        ("", {}, None),
    ],
)
def test_the_quota_is_the_lowest_of_the_groups(enter_groups, memberships, files, expected):
    enter_groups(memberships, files)
    assert containers.cpu_quota() == expected


def test_the_quota_bounds_the_threads_unless_they_are_counted_out(enter_groups):
    enter_groups("0::/\n", {"cpu.max": "100000 100000\n"})
    with threadpool_limits(4, "openmp"):
        assert [thread_count(n_jobs) for n_jobs in (None, -1, 3)] == [1, 1, 3]


@pytest.mark.parametrize(
    ("memberships", "file"),
    [("0::/app\n", "app/memory.max"), (VERSION_1, "memory/memory.limit_in_bytes")],
)
def test_metrics_beyond_the_container_s_memory_are_refused(enter_groups, memberships, file):
    x, y = np.random.default_rng(0).normal(size=(2, 500, 4))
    enter_groups(memberships, {file: "50000\n"})
    with pytest.raises(ValueError, match="more memory than this process can get"):
        nk.local_metrics(x, y)
