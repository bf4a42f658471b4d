import resource
import sys

import psutil
import pytest
import torch

from ropeproof.verify.models import memory
from ropeproof.verify.models.memory import free_bytes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's limits")
CPU = torch.device("cpu")


def test_what_is_free_under_ulimit_can_be_had_and_no_more():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28, before[1]))
    try:
        free = free_bytes(CPU)
        torch.empty(free // 2, dtype=torch.uint8)
        with pytest.raises(RuntimeError, match="allocate"):
            torch.empty(free * 8, dtype=torch.uint8)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
    assert 2**27 < free <= 2**28


@pytest.mark.parametrize(
    "files",
    [
        {
            "self": "0::/pod/job\n",
            "pod/memory.max": "5000\n",
            "pod/memory.stat": "anon 2000\nfile 2900\n",
            "pod/job/memory.max": "max\n",
            "pod/job/memory.stat": "anon 1000\nfile 2900\n",
        },
        {
            "self": "5:cpu:/docker/abc\n4:memory:/docker/abc\n0::/\n",
            "memory/memory.limit_in_bytes": "5000\n",
            "memory/memory.stat": "rss 1\ntotal_cache 2900\ntotal_rss 2000\n",
        },
    ],
    ids=["version 2, limited from above", "version 1, mounted at its own group"],
)
def test_a_containers_limit_counts_and_its_file_cache_does_not(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert free_bytes(CPU) == 3000
