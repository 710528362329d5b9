"""Someone with the master key and every byte of the data folder cannot read what was erased."""

import http.client
import itertools
import shutil
from contextlib import suppress

import pytest

from tests.support.canary import ERASURES, STRESS, new_canary, plant_fact, plant_message, said
from tests.support.carve import carve, carve_folder
from tests.support.daemon import Daemon, wait_until
from tests.support.disk import FaultyDisk

pytestmark = pytest.mark.data_folder


@pytest.fixture
def disk(tmp_path):
    return FaultyDisk(tmp_path / "data")


@pytest.fixture
def fragile(tmp_path, disk):
    with Daemon(tmp_path, env=disk.env) as daemon:
        yield daemon


def answer_unless_killed(call, *arguments):
    with suppress(OSError, http.client.HTTPException):
        return call(*arguments)
    return None


@pytest.mark.parametrize("kind", ERASURES)
def test_canary_is_carved_before_an_erasure_and_not_after(daemon, kind):
    canary = ERASURES[kind].plant(daemon)
    assert canary.is_in(carve(daemon))
    ERASURES[kind].erase(daemon, canary).ok()
    after = carve(daemon)
    assert not canary.is_in(after)
    assert (b"weather in Oslo" in after) == (kind not in ("user", "tenant"))


@pytest.mark.parametrize("kind", ["containing", "user"])
def test_canary_in_a_message_summary_fact_document_and_trace_name_goes_from_all(daemon, kind):
    canary = plant_message(daemon)
    daemon.post(f"{canary.user}/facts", {"text": f"Booking {canary.text} is paid."}).ok()
    turn = {
        "append": [said("Is my booking paid?")],
        "documents": [{"id": f"file {canary.text}", "text": f"Ticket {canary.text} is valid."}],
        "sections": [{"name": f"note {canary.text}", "text": "Be brief."}],
    }
    daemon.post(f"{canary.user}/threads/second/context", turn).ok()
    assert canary.is_in(daemon.get(f"{canary.user}/threads/second/traces").body)
    before = carve(daemon)
    for place in ("My booking is", "Booking", "Ticket", "file", "note"):
        assert f"{place} {canary.text}".encode() in before
    ERASURES[kind].erase(daemon, canary).ok()
    assert not canary.is_in(carve(daemon))


def test_carver_reads_free_pages_when_their_keys_are_left(daemon, tmp_path):
    canary = plant_message(daemon)
    shutil.copy(daemon.data / "keys", tmp_path / "keys")
    ERASURES["user"].erase(daemon, canary).ok()
    shutil.copy(daemon.data / "data.mdb", tmp_path / "data.mdb")
    assert canary.is_in(carve_folder(tmp_path, daemon.secrets))


def test_large_user_is_unreadable_once_the_erasure_answers(daemon):
    canary = new_canary(daemon)
    messages = [said(f"Entry {n} is {canary.text}") for n in range(2000 if STRESS else 260)]
    daemon.post(f"{canary.thread}/messages", {"append": messages}).ok()
    ERASURES["user"].erase(daemon, canary).ok()
    daemon.kill()
    assert not canary.is_in(carve(daemon))


def test_expired_text_is_shredded_without_a_call(start_daemon):
    daemon = start_daemon(fake_clock=True)
    canaries = [plant_fact(daemon, "5min"), plant_message(daemon, "5min")]
    before = carve(daemon)
    assert all(canary.is_in(before) for canary in canaries)
    daemon.advance_clock(seconds=600)

    def gone():
        found = carve(daemon)
        return not any(canary.is_in(found) for canary in canaries)

    wait_until(gone)


@pytest.mark.parametrize("fault", ["kill", "power", "torn"] if STRESS else ["power"])
def test_expiry_is_finished_after_a_crash_at_each_step(tmp_path, disk, fault):
    daemon = Daemon(tmp_path, fake_clock=True)
    preloaded = f"{disk.env['LD_PRELOAD']}:{daemon.env['LD_PRELOAD']}"
    daemon.env |= disk.env | {"LD_PRELOAD": preloaded}
    with daemon:
        for step in range(1, 16) if STRESS else [6]:
            daemon.kill()
            shutil.rmtree(daemon.data)
            canary = plant_message(daemon.start(), "5min")
            daemon.get(f"{canary.thread}/traces").ok()
            strike(disk, fault, step)
            daemon.advance_clock(seconds=600)
            wait_until(lambda c=canary: disk.struck or not c.is_in(carve(daemon)))
            daemon.kill()
            disk.mend()
            assert not canary.is_served(daemon.start())
            wait_until(lambda c=canary: not c.is_in(carve(daemon)))


def test_no_name_or_text_is_in_the_clear(daemon):
    canary = plant_message(daemon)
    ERASURES["message"].erase(daemon, canary).ok()
    metrics = daemon.get("/metrics").body
    daemon.stop()
    files = [daemon.log_file, *daemon.data.iterdir()]
    clear = b"".join([metrics, *(path.read_bytes() for path in files)])
    for text in (canary.text, canary.tenant, "ada-lovelace", "main-thread", "weather in Oslo"):
        assert text.encode() not in clear


def strike(disk, fault, step):
    if fault == "kill":
        disk.kill_at(step)
    else:
        disk.cut_power_at(step, seed=step if fault == "torn" else 0)


EVERY_FAULT = list(itertools.product(ERASURES, ["kill", "power", "torn"]))


@pytest.mark.parametrize(("kind", "fault"), EVERY_FAULT if STRESS else [("message", "torn")])
def test_erasure_is_all_or_nothing_after_a_crash_at_each_step(fragile, disk, kind, fault):
    outcomes = set()
    for step in itertools.count(1, 1 if STRESS else 4):
        # A new store each time, so that the carver's work does not grow.
        fragile.kill()
        shutil.rmtree(fragile.data)
        canary = ERASURES[kind].plant(fragile.start())
        strike(disk, fault, step)
        answer = answer_unless_killed(ERASURES[kind].erase, fragile, canary)
        fragile.kill()
        disk.mend()
        kept = canary.is_served(fragile.start())
        outcomes.add(kept)
        assert kept == canary.is_in(carve(fragile)), f"step {step}"
        assert fragile.post("/v1/admin/verify").ok()["damaged_owners"] == 0
        if answer:
            answer.ok()
            assert not kept
            break
    assert outcomes == {True, False}


@pytest.mark.parametrize("fault", ["kill", "power", "torn", "error"] if STRESS else ["kill"])
def test_write_that_did_not_finish_leaves_nothing_to_carve(fragile, disk, fault):
    for step in itertools.count(1, 1 if STRESS else 2):
        canary = new_canary(fragile)
        if fault == "error":
            disk.fail_at(step)
        else:
            strike(disk, fault, step)
        fact = {"text": f"The locker code is {canary.text}."}
        answer = answer_unless_killed(fragile.post, f"{canary.user}/facts", fact)
        disk.mend()
        if fault == "error":
            fragile.post(f"{canary.user}/erase", {"containing": "something else"}).ok()
        else:
            fragile.kill()
            fragile.start()
        kept = canary.is_served(fragile)
        assert kept == canary.is_in(carve(fragile)), f"step {step}"
        if answer and answer.status < 300:
            assert kept
            break
    assert step > 2


def test_erasure_works_on_a_full_disk_and_writes_return_with_the_room(fragile, disk):
    canaries = {kind: ERASURES[kind].plant(fragile) for kind in ("message", "user")}
    disk.fill()
    large = {"append": [said("word " * 100_000)]}
    thread = canaries["message"].thread
    assert fragile.post(f"{thread}/messages", large).problem(507)["code"] == "disk_full"
    fragile.restart()
    for kind, canary in canaries.items():
        assert canary.is_served(fragile)
        ERASURES[kind].erase(fragile, canary).ok()
    found = carve(fragile)
    assert not any(canary.is_in(found) for canary in canaries.values())
    disk.mend()
    fragile.post(f"{thread}/messages", large).ok()
