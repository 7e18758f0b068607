"""The CPU quota and the memory limit that Linux control groups put on this process.

A container sees all the host's cores and memory, but is throttled or killed beyond its limits.
The files are those of the kernel's admin guide, for versions 1 and 2. They are read once.
"""

import math
import os
from functools import cache
from pathlib import Path, PurePosixPath

_MEMBERSHIPS = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


@cache
def cpu_quota() -> int | None:
    """How many cores' worth of time the process may use, rounded up. None if there is no quota."""
    quotas = []
    for folder in _group_folders("cpu"):
        numbers = _read_numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(numbers) == 2:  # with no quota, there is only the period
            quota, period = numbers
            quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


@cache
def memory_limit() -> int:
    """The most bytes that the machine and the control groups can give."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _group_folders("memory"):
        limits += _read_numbers(folder, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def _group_folders(controller: str) -> list[Path]:
    """The folders of the process's group and of its ancestors, whose limits all apply.

    Some may not exist: a container often has its own group mounted as the root.
    """
    folders = []
    for line in _read_text(_MEMBERSHIPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):  # version 2 names none
            continue
        path = PurePosixPath(group.lstrip("/"))
        folders += [_MOUNT / controllers / level for level in (path, *path.parents)]
    return folders


def _read_numbers(folder: Path, *names: str) -> list[int]:
    """The numbers in those of the files that exist. "max" and -1, for no limit, are skipped."""
    words = [word for name in names for word in _read_text(folder / name).split()]
    return [int(word) for word in words if word.isdigit()]


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "surrogateescape")
    except OSError:  # another system, or the other version's file
        return ""
