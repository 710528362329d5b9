"""A large write goes to the disk in steps, and is still whole or absent."""

import http.client
import itertools
from contextlib import suppress

import pytest

from tests.support.canary import STRESS, said
from tests.support.carve import carve
from tests.support.daemon import Daemon, path_of, wait_until
from tests.support.disk import FaultyDisk

pytestmark = pytest.mark.data_folder

COUNT = 1100

FAULTS = {
    "kill": FaultyDisk.kill_at,
    "power_cut": lambda disk, step: disk.cut_power_at(step, seed=step),
    "failure": FaultyDisk.fail_at,
    "lasting_failure": lambda disk, step: disk.fail_at(step, lasting=True),
}


def append(daemon, user, *texts):
    path = f"{path_of('t', user, 'main')}/messages"
    return daemon.post(path, {"append": [said(text) for text in texts]})


def append_many(daemon, user):
    return append(daemon, user, *(f"{user} canary {n}" for n in range(COUNT)))


def try_append_many(daemon, user):
    with suppress(OSError, http.client.HTTPException):
        return append_many(daemon, user).status == 200
    return False


@pytest.mark.parametrize("earlier", [0, 1], ids=["new_user", "known_user"])
@pytest.mark.parametrize("fault", FAULTS if STRESS else ["power_cut", "lasting_failure"])
def test_a_large_write_that_is_cut_short_leaves_nothing(tmp_path, fault, earlier):
    disk = FaultyDisk(tmp_path / "data")
    with Daemon(tmp_path, env=disk.env) as daemon:
        for step in itertools.count(3, 1 if STRESS else 11):
            user = f"u{step}"
            if earlier:
                append(daemon, user, "Earlier.").ok()
            FAULTS[fault](disk, step)
            answered = try_append_many(daemon, user)
            if not fault.endswith("failure"):
                daemon.kill()
            disk.mend()
            if not fault.endswith("failure"):
                daemon.start()
            wait_until(lambda: daemon.get("/readyz").status == 200)

            # This commit has the version that the large one would have had.
            append(daemon, user, "Later.").ok()
            held = daemon.restart().get(path_of("t", user)).ok()["counts"]["messages"] - earlier - 1
            assert held in ([COUNT] if answered else [0, COUNT])
            if answered:
                break
        assert step > 3
        assert daemon.post("/v1/admin/verify").ok()["damaged_owners"] == 0


@pytest.mark.skipif(not STRESS, reason="carving tries every key on every lost record")
def test_what_a_crash_left_of_a_large_write_cannot_be_carved(tmp_path):
    disk = FaultyDisk(tmp_path / "data")
    with Daemon(tmp_path, env=disk.env) as daemon:
        append(daemon, "kept", "kept canary").ok()
        for step in itertools.count(3, 3):
            disk.kill_at(step)
            assert not try_append_many(daemon, "lost")
            daemon.kill()
            disk.mend()
            staged = b"lost canary" in carve(daemon)
            daemon.start()
            if staged:
                break
        found = carve(daemon)
        assert b"kept canary" in found
        assert b"lost canary" not in found
