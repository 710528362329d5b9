"""Ten minutes of mixed load, over which memory, descriptors and disk stay flat."""

import time
from pathlib import Path

import pytest

from tests.support.canary import STRESS
from tests.support.daemon import SANITIZED
from tests.support.model import Workload, running

MIB = 1 << 20
BYTES_AN_ERASURE = 1024  # its receipt is kept for good, twice, with a slot for each


def gauges(daemon, workloads):
    process = Path(f"/proc/{daemon.process.pid}")
    return {
        "calls": sum(workload.steps for workload in workloads),
        "receipts": len(daemon.items("/v1/erasures?limit=1000")),
        "heap": int((process / "status").read_text().split("RssAnon:")[1].split()[0]) * 1024,
        "descriptors": len(list((process / "fd").iterdir())),
        "disk": sum((daemon.data / name).stat().st_size for name in ("data.mdb", "keys")),
    }


@pytest.mark.data_folder
@pytest.mark.skipif(not STRESS, reason="takes ten minutes: make stress")
def test_memory_descriptors_and_disk_stay_flat(daemon):
    workloads = [Workload(seed, [daemon], "shared" * (seed > 2)) for seed in (1, 2, 3, 4)]
    minutes = []
    for _ in range(10):
        with running(workloads):  # on new connections
            time.sleep(60)
        for workload in workloads:
            workload.check()
        minutes.append(gauges(daemon, workloads))
        print(minutes[-1], flush=True)
    growth = {name: minutes[-1][name] - max(m[name] for m in minutes[:3]) for name in minutes[0]}
    assert growth["descriptors"] <= 0
    assert growth["heap"] < 2 * MIB or SANITIZED
    assert growth["disk"] < MIB + growth["receipts"] * BYTES_AN_ERASURE
