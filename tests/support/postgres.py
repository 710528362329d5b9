"""A real PostgreSQL server, and PgBouncer, on Unix sockets in a folder of their own."""

from __future__ import annotations

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from tests.support.daemon import PATIENCE_SECONDS, wait_until

SERVER_PORT, POOLER_PORT = 5432, 6432  # they only name the sockets


def program(name: str) -> Path:
    versions = Path("/usr/lib/postgresql").glob("*/bin")
    return max(versions, key=lambda folder: int(folder.parent.name)) / name


class Postgres:
    """`with Postgres() as server` runs it. Only a `durable` one waits for the disk."""

    def __init__(self, *, durable: bool = False) -> None:
        parent = "/var/tmp" if durable else None  # /tmp may be memory, where a sync costs nothing
        self.folder = Path(tempfile.mkdtemp(prefix="contextd-postgres-", dir=parent))
        self.data = self.folder / "data"
        self.settings = [f"fsync={durable}", "listen_addresses=", "max_connections=200"]
        self._names = (f"store_{number}" for number in itertools.count())
        self._taken: list[str] = []
        self._spare: list[str] = []
        self._poolers: dict[int, subprocess.Popen[bytes]] = {}
        # Neither program runs as root.
        self._as_user: dict[str, Any] = {"cwd": self.folder}
        if os.geteuid() == 0:
            self._as_user |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
            shutil.chown(self.folder, "nobody")

    def __enter__(self) -> Self:
        options = ["--no-sync", "--auth=trust", "--username=contextd", "--no-locale", "-EUTF8"]
        command: list[str | Path] = [program("initdb"), *options, self.data]
        subprocess.run(command, check=True, capture_output=True, **self._as_user)
        self.start()
        return self

    def __exit__(self, *failure: object) -> None:
        for pooler in self._poolers.values():
            pooler.kill()
            pooler.wait()
        self.crash()
        shutil.rmtree(self.folder)

    def _spawn(self, port: int, *command: str | Path) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_user)
        probe: list[str | Path] = [program("pg_isready"), "-qd", self.url("postgres", port)]
        wait_until(lambda: process.poll() is not None or not subprocess.run(probe).returncode)
        assert process.poll() is None, (self.folder / "log").read_text()
        return process

    def start(self) -> None:
        settings = [f"--{setting}" for setting in self.settings]
        places: list[str | Path] = ["-D", self.data, "-k", self.folder, "-p", str(SERVER_PORT)]
        self.process = self._spawn(SERVER_PORT, program("postgres"), *places, *settings)

    def crash(self) -> None:
        """Stops it at once, so that the next start replays the write-ahead log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(PATIENCE_SECONDS)

    def url(self, database: str, port: int = SERVER_PORT) -> str:
        return f"postgresql://contextd@/{database}?host={self.folder}&port={port}"

    def new_database(self) -> str:
        if self._spare:
            name = self._spare.pop()
            query(self.url(name), "drop schema if exists contextd cascade")
        else:
            name = next(self._names)
            query(self.url("postgres"), f"create database {name}")
        self._taken.append(name)
        return self.url(name)

    @contextmanager
    def lending(self) -> Iterator[None]:
        """Databases taken within it are used again afterwards, which is faster than making more."""
        earlier = len(self._taken)
        yield
        self._spare += self._taken[earlier:]
        del self._taken[earlier:]

    def _start_pooler(self, port: int, settings: str) -> None:
        config = self.folder / f"pooler-{port}.ini"
        config.write_text(
            f"[databases]\n* = host={self.folder} port={SERVER_PORT} user=contextd\n"
            f"[pgbouncer]\nunix_socket_dir = {self.folder}\nlisten_port = {port}\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
            f"server_round_robin = 1\nserver_login_retry = 0.2\nmax_client_conn = 500\n{settings}"
        )
        config.chmod(0o644)
        self._poolers[port] = self._spawn(port, "/usr/sbin/pgbouncer", config)

    def pooled(self, url: str) -> str:
        """The same database through PgBouncer, in transaction mode over three connections."""
        if POOLER_PORT not in self._poolers:
            self._start_pooler(POOLER_PORT, "")
        return url.replace(f"port={SERVER_PORT}", f"port={POOLER_PORT}")

    def over_tls(self, url: str) -> str:
        """The same, through a PgBouncer that has TLS on a free loopback port."""
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        key, certificate = self.folder / f"{port}.key", self.folder / f"{port}.crt"
        command: list[str | Path] = ["openssl", "req", "-x509", "-noenc", "-newkey", "ed25519"]
        command += ["-subj", "/CN=127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True, **self._as_user)
        self._start_pooler(
            port,
            "listen_addr = 127.0.0.1\nclient_tls_sslmode = require\n"
            f"client_tls_key_file = {key}\nclient_tls_cert_file = {certificate}\n",
        )
        verified = f"sslmode=verify-full&sslrootcert={certificate}"
        return f"{url.partition('?')[0]}?host=127.0.0.1&port={port}&{verified}"


def query(url: str, *statements: str) -> str:
    """What psql prints, without headings."""
    command: list[str | Path] = [program("psql"), "-XqAt", "-vON_ERROR_STOP=1", url]
    command += [f"--command={statement}" for statement in statements]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
