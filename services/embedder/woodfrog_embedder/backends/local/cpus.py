"""How many cores this process may really use. torch counts the host's, whatever the quota."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil


def usable(root: Path = Path("/")) -> int:
    process = psutil.Process()
    cores = psutil.cpu_count(logical=False) or psutil.cpu_count() or 1
    if hasattr(process, "cpu_affinity"):
        cores = min(cores, len(process.cpu_affinity()))
    # Rounded down: a process that overruns its quota is paused whole, queries and all.
    return max(1, math.floor(min([cores, *quotas(root)])))


def quotas(root: Path) -> Iterator[float]:
    """The CPU quota, in cores, of this process's cgroup and of each ancestor that has one."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = PurePosixPath(path.lstrip("/"))
        # A container may see its own group at the mount's top, under the host's name for it.
        for level in (group, *group.parents):
            if controllers:
                folder = root / "sys/fs/cgroup/cpu" / level
                words = [_read(folder / "cpu.cfs_quota_us"), _read(folder / "cpu.cfs_period_us")]
            else:
                words = _read(root / "sys/fs/cgroup" / level / "cpu.max").split()
            if words and words[0].isdigit():
                yield int(words[0]) / int(words[1])


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
