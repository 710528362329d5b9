"""A daemon that is killed, or loses power, under a mixed load keeps what it acknowledged."""

import random
from collections import Counter

import pytest

from tests.support.canary import STRESS
from tests.support.daemon import Daemon, wait_until
from tests.support.disk import FaultyDisk
from tests.support.model import MIX, Workload, running


def crowd(daemon):
    alone = [Workload(seed, [daemon]) for seed in (1, 2)]
    return alone + [Workload(seed, [daemon], "shared") for seed in (3, 4)]


def check(daemon, workloads):
    for workload in workloads:
        workload.check()
    census = daemon.post("/v1/admin/verify").ok()
    assert (census["damaged_owners"], census["damaged_spare_keys"]) == (0, 0)


def steps_of(workloads):
    return sum(workload.steps for workload in workloads)


def outcomes(workloads):
    return sum((workload.outcomes for workload in workloads), Counter())


def test_every_kind_of_call_agrees_with_the_model(daemon):
    workload = Workload(0, [daemon])
    for kind in [*[""] * (1000 if STRESS else 60), *MIX]:
        assert workload.step(kind)
        workload.check()
    assert workload.outcomes["compactions"]


def test_nothing_acknowledged_is_lost_to_kill_9(daemon):
    workloads, chance = crowd(daemon), random.Random(9)
    for _ in range(1000 if STRESS else 4):
        enough = steps_of(workloads) + chance.randrange(5, 60)
        with running(workloads):
            wait_until(lambda enough=enough: steps_of(workloads) > enough)
            daemon.kill()
        check(daemon.start(), workloads)
    print(outcomes(workloads))


@pytest.mark.data_folder
def test_nothing_acknowledged_is_lost_to_a_power_cut(tmp_path):
    disk, chance = FaultyDisk(tmp_path / "data"), random.Random(9)
    with Daemon(tmp_path, env=disk.env) as daemon:
        workloads = crowd(daemon)
        for round_number in range(300 if STRESS else 4):
            disk.cut_power_at(chance.randrange(1, 300), seed=round_number % 4 and round_number)
            with running(workloads):
                wait_until(lambda: daemon.process.poll() is not None)
            disk.mend()
            check(daemon.start(), workloads)
    print(outcomes(workloads))
