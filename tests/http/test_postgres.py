"""The PostgreSQL store under one daemon: its contract, migration, damage, and what it retains."""

import os
import subprocess
from itertools import pairwise

import pytest

from tests.support.canary import ERASURES, plant_fact, plant_message
from tests.support.daemon import BINARY, ROOT, Daemon, contextd
from tests.support.docs import blocks
from tests.support.model import MIX, Workload
from tests.support.postgres import program, query
from tests.support.talk import Talk, user


@pytest.fixture
def daemon(postgres, start_daemon):
    return start_daemon(database=postgres.new_database())


def documented_sql(word):
    found = blocks(ROOT / "docs/postgresql.md")
    return next(block.text for block in found if block.language == "sql" and word in block.text)


def refusal(done):
    assert done.returncode == 1, done.stdout
    return done.stderr


def test_the_backend_keeps_the_contract_of_the_store(postgres):
    environment = os.environ | {"CONTEXTD_TEST_DATABASE": postgres.pooled(postgres.new_database())}
    subprocess.run([BINARY.parent / "tests/unit/test_store"], env=environment, check=True)


def test_one_setting_moves_the_store_and_its_password_is_never_shown(postgres, tmp_path):
    query(postgres.url("postgres"), *documented_sql("create role").splitlines())
    url = postgres.url("memory").replace("contextd@", "memory:hunter2@")
    daemon = Daemon(tmp_path, f"[store]\nurl = {url}\nconnections = 1\n")
    daemon.database = None
    with daemon:
        canary = plant_fact(daemon)
    assert not daemon.data.exists()
    assert canary.is_served(daemon.start())
    daemon.stop()
    shown = daemon.run("check").stdout + daemon.log_file.read_text()
    for wrong in (url.replace("/memory?", "/absent?"), url + "&nonsense"):
        daemon.database = wrong
        shown += refusal(daemon.run("serve"))
    assert "does not exist" in shown and "malformed" in shown and "hunter2" not in shown


def test_large_writes_and_reads_pass_over_tls(postgres, start_daemon):
    talk = Talk(start_daemon(database=postgres.over_tls(postgres.new_database())))
    for size in (6000, 40_000, 1_000_000):
        talk.append(*[user("- " * (size // 2))] * 3)
    talk.client.restart()
    assert len(talk.messages()) == 9


def test_a_record_put_many_times_in_one_write_is_inserted_once(daemon):
    talk = Talk(daemon)
    facts = [{"key": "plan", "text": f"Plan {number}"} for number in range(500)]
    daemon.post(f"{talk.user}/facts", {"facts": facts}).ok()
    daemon.restart()
    assert [fact["text"] for fact in talk.facts()] == ["Plan 499"]
    last_command = "select max(cmin::text::int) from contextd.records"
    assert int(query(daemon.database, last_command)) < 50


def test_a_store_migrates_to_the_database_and_back(postgres, tmp_path):
    def served_from(place):
        daemon = Daemon(tmp_path / "run")
        daemon.database = str(place)
        return daemon

    def migrate(source, destination):
        return contextd("migrate", source, destination, "--secrets", tmp_path / "run/secrets")

    places = [tmp_path / "first", postgres.new_database(), tmp_path / "last"]
    workload = Workload(1, [])
    with served_from(places[0]) as daemon:
        workload.clients = [daemon]
        assert all(workload.step(kind) for kind in MIX)
        canary, token = plant_message(daemon), daemon.post("/v1/tokens", {"role": "agent"}).ok()
        prompt = daemon.post(f"{canary.thread}/context", {"dry_run": True}).ok()
    for source, destination in pairwise(places):
        assert "Copied and checked" in migrate(source, destination).stdout
        assert "holds a store already" in refusal(migrate(source, destination))
        with served_from(destination) as daemon:
            assert "is using" in refusal(migrate(destination, tmp_path / "unused"))
            workload.clients = [daemon]
            workload.check()
            workload.run(20)
            agent = daemon.client(token["token"])
            again = agent.post(f"{canary.thread}/context", {"dry_run": True}).ok()
            assert (again["request"], again["version"]) == (prompt["request"], prompt["version"])


@pytest.mark.parametrize(
    "damage",
    [
        "delete from contextd.records where {last}",
        "update contextd.records set sealed = sealed || '\\x00' where {last}",
        "update contextd.records set slot = '' where {last}",
        "update contextd.records set number = number + 1 where {last}",
    ],
    ids=["missing", "changed", "keyless", "moved"],
)
def test_a_damaged_row_is_reported_and_its_user_can_be_erased(daemon, damage):
    talk = Talk(daemon)
    talk.append(user("One"), user("Two"), user("Three"))
    last = "number = (select max(number) from contextd.records where shelf = 0)"
    query(daemon.database, damage.format(last=last))
    assert daemon.restart().get(talk.path).problem(500)["code"] == "corrupt"
    assert "1 owners are damaged" in refusal(daemon.run("verify"))
    assert daemon.delete(f"{talk.user}?confirm=ada").ok()["found"]
    daemon.run("verify").check_returncode()


def test_a_database_that_was_emptied_or_swapped_is_no_empty_memory(daemon, start_daemon):
    talk = Talk(daemon)
    talk.append(user("Hello"))
    query(daemon.database, "drop schema contextd cascade")
    daemon.get(f"{talk.user}/facts").problem(503)
    start_daemon(database=daemon.database, secrets=daemon.secrets)
    for path in ("/readyz", f"{talk.user}/facts", "/v1/tenants/acme/users"):
        daemon.get(path).problem(503)


def test_tables_partitioned_as_the_manual_says_serve_the_same(postgres, start_daemon):
    url = postgres.new_database()
    query(url, documented_sql("partition by"))
    workload = Workload(2, [daemon := start_daemon(database=url)])
    assert all(workload.step(kind) for kind in MIX)
    workload.check()
    for _ in range(6):
        plant_fact(daemon)
    assert int(query(url, "select count(distinct tableoid) from contextd.records")) > 1


def files_of(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_erased_keys_stay_in_the_files_until_the_tables_are_rewritten(daemon, postgres):
    url = daemon.database

    def slots():
        rows = query(url, "select encode(slot, 'hex') from contextd.records")
        return {bytes.fromhex(row) for row in rows.split()}

    def table_files():
        query(url, "checkpoint")
        oid = query(url, "select oid from pg_database where datname = current_database()")
        return files_of(postgres.data / "base" / oid)

    canary = plant_message(daemon)
    query(url, "analyze")  # which keeps samples of the columns
    held, files = slots(), table_files()
    assert not canary.is_in(files)
    assert [name for name in (canary.tenant, "ada-lovelace") if name.encode() in files] == []
    ERASURES["user"].erase(daemon, canary).ok()
    erased = held - slots()
    assert any(slot in files for slot in erased)
    query(url, documented_sql("vacuum full"))
    files = table_files()
    assert not any(slot in files for slot in erased)


def test_a_dump_from_before_an_erasure_is_restored_without_it_or_closed_by_a_rotation(
    daemon, postgres, tmp_path
):
    erased, kept = plant_message(daemon), plant_message(daemon)
    dumped = postgres.new_database()
    subprocess.run([program("pg_dump"), daemon.database, "-f", tmp_path / "dump"], check=True)
    query(dumped, f"\\i {tmp_path / 'dump'}")
    ERASURES["message"].erase(daemon, erased).ok()

    old = Daemon(tmp_path / "old", secrets=daemon.secrets, database=dumped)
    old.run("backup", tmp_path / "backup").check_returncode()
    new = Daemon(tmp_path / "new", secrets=daemon.secrets, database=postgres.new_database())
    new.run("restore", tmp_path / "backup", "--journal", daemon.database).check_returncode()
    with new:
        assert (erased.is_served(new), kept.is_served(new)) == (False, True)

    daemon.run("key", "rotate").check_returncode()
    old.run("verify").check_returncode()
    next(daemon.secrets.glob("retired-*.key")).unlink()
    assert "another master key" in refusal(old.run("verify"))
    assert kept.is_served(daemon.restart())
