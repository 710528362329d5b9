"""The commands backup, restore, verify and key rotate."""

import itertools
import os
import shutil

import pytest

from tests.support.canary import ERASURES, STRESS, plant_fact, plant_message, said
from tests.support.carve import carve_folder
from tests.support.daemon import Daemon, contextd
from tests.support.disk import FaultyDisk


def succeed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(done):
    assert done.returncode == 1, done.stdout
    return done.stderr


def journal_of(daemon):
    return daemon.database or daemon.data / "erasures.journal"


def test_restore_of_an_earlier_backup_keeps_the_erased_erased(daemon, tmp_path):
    canaries = {kind: erasure.plant(daemon) for kind, erasure in ERASURES.items()}
    kept = plant_message(daemon)
    revoked = daemon.post("/v1/tokens", {"role": "agent"}).ok()
    prompt = daemon.post(f"{kept.thread}/context", {"dry_run": True}).ok()["request"]
    succeed(daemon.run("backup", tmp_path / "backup"))
    for kind, canary in canaries.items():
        ERASURES[kind].erase(daemon, canary).ok()
    daemon.delete(f"/v1/tokens/{revoked['id']}").ok()
    last_version = daemon.post(f"{kept.thread}/messages", {"append": [said("Hm")]}).ok()["version"]
    daemon.stop()

    restored = Daemon(tmp_path / "restored", secrets=daemon.secrets)
    assert "--no-journal" in refusal(restored.run("restore", tmp_path / "backup"))
    succeed(restored.run("restore", tmp_path / "backup", "--journal", journal_of(daemon)))
    if not restored.database:
        found = carve_folder(restored.data, restored.secrets)
        assert kept.is_in(found)
        assert [kind for kind, canary in canaries.items() if canary.is_in(found)] == []
    with restored:
        assert [kind for kind, canary in canaries.items() if canary.is_served(restored)] == []
        assert restored.post(f"{kept.thread}/context", {"dry_run": True}).ok()["request"] == prompt
        restored.client(revoked["token"]).get(kept.thread).problem(401)
        again = restored.post(f"{kept.thread}/messages", {"append": [said("Other")]}).ok()
        assert again["version"] > last_version


def test_restore_brings_back_no_overwritten_text_that_was_later_erased(daemon, tmp_path):
    user = "/v1/tenants/t/users/u"
    thread = f"{user}/threads/main"
    daemon.post(f"{user}/facts", {"text": "On the free plan.", "key": "plan"}).ok()
    facts = [
        {"text": "On the gold plan.", "key": "plan"},
        {"text": "Lives in Rose Lane.", "key": "home"},
        {"text": "Has a dog.", "metadata": {"vet": "Rose Lane"}},
    ]
    dog = daemon.post(f"{user}/facts", {"facts": facts}).ok()["items"][2]["id"]
    letter = {"id": "letter", "text": "Deliver to Rose Lane."}
    daemon.post(f"{thread}/context", {"append": [said("Where to?")], "documents": [letter]}).ok()
    succeed(daemon.run("backup", tmp_path / "backup"))
    daemon.post(f"{user}/facts", {"text": "Lives in Oslo.", "key": "home"}).ok()
    daemon.patch(f"{user}/facts/{dog}", {"metadata": {}}).ok()
    daemon.post(f"{thread}/context", {"append": [said("Thanks.")]}).ok()
    daemon.post(f"{user}/erase", {"containing": "rose lane"}).ok()
    assert len(daemon.items(f"{user}/facts")) == 3
    daemon.stop()

    restored = Daemon(tmp_path / "restored", secrets=daemon.secrets)
    succeed(restored.run("restore", tmp_path / "backup", "--journal", journal_of(daemon)))
    with restored:
        assert b"Rose Lane" not in restored.get(f"{user}/export").body
        assert [fact["text"] for fact in restored.items(f"{user}/facts")] == ["On the gold plan."]
        restored.post(f"{thread}/context", {"append": [said("Hello?")]}).ok()
        assert len(restored.items(f"{thread}/messages")) == 2


def test_restore_without_a_journal_must_be_asked_for_and_overwrites_nothing(daemon, tmp_path):
    canary = plant_fact(daemon)
    daemon.stop()
    succeed(daemon.run("backup", tmp_path / "backup"))
    assert "holds a store" in refusal(daemon.run("restore", tmp_path / "backup", "--no-journal"))
    restored = Daemon(tmp_path / "restored", secrets=daemon.secrets)
    succeed(restored.run("restore", tmp_path / "backup", "--no-journal"))
    with restored:
        assert canary.is_served(restored)


def test_backup_route_refuses_a_place_that_will_not_do(daemon, tmp_path):
    (tmp_path / "file").touch()
    daemon.post("/v1/admin/backup", {"path": str(tmp_path / "backup")}).ok()
    for path in ("", "relative", tmp_path / "backup", tmp_path / "file" / "below"):
        daemon.post("/v1/admin/backup", {"path": str(path)}).problem(400)


@pytest.mark.data_folder
def test_verify_finds_a_flipped_byte_with_or_without_a_daemon(daemon):
    canary = plant_fact(daemon)
    daemon.post(f"{canary.thread}/messages", {"append": [said("word " * 60_000)]}).ok()
    assert "The daemon checked" in succeed(daemon.run("verify"))
    daemon.stop()
    data = bytearray((daemon.data / "data.mdb").read_bytes())
    data[len(data) * 2 // 3] ^= 1  # the large message takes up most of the file
    (daemon.data / "data.mdb").write_bytes(data)
    assert "1 owners are damaged" in refusal(daemon.run("verify"))
    assert "1 owners are damaged" in refusal(daemon.start().run("verify"))
    assert daemon.get(canary.thread).problem(500)["code"] == "corrupt"
    ERASURES["user"].erase(daemon, canary).ok()
    succeed(daemon.run("verify"))


@pytest.mark.data_folder
def test_backup_that_was_cut_short_cannot_be_restored(daemon, tmp_path):
    plant_fact(daemon)
    daemon.stop()
    disk = FaultyDisk(tmp_path / "backup")
    whole = None
    for step in itertools.count(1, 1 if STRESS else 17):
        disk.cut_power_at(step, seed=step % 2 and step)
        made = contextd("backup", disk.folder, *daemon.options, env=os.environ | disk.env)
        checked = daemon.run("verify", disk.folder)
        whole = whole or succeed(daemon.run("verify"))
        assert checked.returncode == 1 or checked.stdout == whole, f"step {step}"
        if made.returncode == 0:
            break
        shutil.rmtree(disk.folder, ignore_errors=True)
    assert checked.stdout == whole


@pytest.mark.data_folder
def test_backup_pays_no_sync_for_each_user_and_ends_durable(daemon, tmp_path):
    for number in range(60):
        daemon.post(f"/v1/tenants/t/users/{number}/facts", {"text": "Likes tea"}).ok()
    daemon.stop()
    disk = FaultyDisk(tmp_path / "backup")
    succeed(contextd("backup", disk.folder, *daemon.options, env=os.environ | disk.env))
    assert disk.syncs < 60
    assert disk.all_synced


def keys_of(daemon):
    return (daemon.secrets / "master.key").read_text().split()


@pytest.mark.data_folder
def test_after_rotation_the_old_key_opens_nothing(daemon, tmp_path):
    canary = plant_fact(daemon)
    shutil.copytree(daemon.secrets, tmp_path / "old")
    assert canary.is_in(carve_folder(daemon.data, tmp_path / "old"))
    succeed(daemon.run("key", "rotate"))
    assert not canary.is_in(carve_folder(daemon.data, tmp_path / "old"))
    assert canary.is_served(daemon.restart())


def test_rotation_waits_for_a_daemon_that_reads_a_copy_of_the_key(daemon, tmp_path):
    canary = plant_fact(daemon)
    source = shutil.copytree(daemon.secrets, tmp_path / "source")
    rotate = ("key", "rotate", *daemon.options, "--secrets", source)
    assert "lacks the new key" in refusal(contextd(*rotate))
    shutil.copy(source / "master.key", daemon.secrets)
    succeed(contextd(*rotate))
    shutil.copy(source / "master.key", daemon.secrets)
    assert len(keys_of(daemon)) == 1
    assert canary.is_served(daemon.restart())


@pytest.mark.data_folder
def test_rotation_is_safe_if_the_daemon_dies_at_any_step(tmp_path):
    disk = FaultyDisk(tmp_path / "data")
    with Daemon(tmp_path, env=disk.env) as daemon:
        canary = plant_message(daemon)
        for step in itertools.count(1, 1 if STRESS else 19):
            disk.cut_power_at(step, seed=step)
            finished = daemon.run("key", "rotate").returncode == 0
            daemon.kill()
            disk.mend()
            assert canary.is_served(daemon.start()), f"step {step}"
            succeed(daemon.run("key", "rotate"))
            succeed(daemon.run("verify"))
            if finished:
                break
        assert step > 1


def test_rotation_is_safe_if_the_command_dies_at_any_step(daemon):
    canary = plant_fact(daemon)
    disk = FaultyDisk(daemon.secrets)
    for step in itertools.count(1, 1 if STRESS else 3):
        disk.kill_at(step)
        done = contextd("key", "rotate", *daemon.options, env=os.environ | disk.env)
        assert canary.is_served(daemon.restart()), f"step {step}"
        if done.returncode == 0:
            break
        succeed(daemon.run("key", "rotate"))
        assert len(keys_of(daemon)) == 1
    assert step > 1
