"""How much memory a run may still take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_NAMES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
"""For versions 2 and 1 of cgroups: the file of the limit, and the use that cannot be reclaimed."""


def free_bytes(device: torch.device) -> int:
    """On the CPU, the least that the machine, `ulimit` and a container each leave."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    limited = [*_left_by_ulimit(), *_left_by_cgroups()] if psutil.LINUX else []
    return max(0, min([int(psutil.virtual_memory().available), *limited]))


def _left_by_ulimit() -> Iterator[int]:
    used = (process := psutil.Process()).memory_info()
    for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - size


def _left_by_cgroups() -> Iterator[int]:
    """Every group above this process limits it too."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _NAMES:
            continue
        (limit, held), own = _NAMES[controller], Path(path.lstrip("/"))
        for group in (CGROUPS / controller / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # hidden from here, or its limit is `max`
                use = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield int((group / limit).read_text()) - int(use[held])
