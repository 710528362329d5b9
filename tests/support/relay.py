"""Stands between daemons and a PostgreSQL server, to count their round trips and to fail them."""

from __future__ import annotations

import re
import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from tests.support.postgres import SERVER_PORT, Postgres

RELAY_PORT = 7432  # it only names the socket
READY_FOR_QUERY = b"Z\0\0\0\5I"
CHORES = {"claim_due", "removed_since", "heartbeat", "lease", "other"}


def _messages(client: socket.socket) -> Iterator[bytes]:
    with client.makefile("rb") as stream:
        head_size = 4  # the first message has no type
        while head := stream.read(head_size):
            yield head + stream.read(int.from_bytes(head[-4:], "big") - 4)
            head_size = 5


class Relay:
    """`trips` counts statements by the function that they call. While `flowing` is clear, nothing
    is passed on and nothing is refused. The next call of `lose_answer_to` is carried out, and then
    its connection is cut."""

    def __init__(self, server: Postgres) -> None:
        self.trips: Counter[str] = Counter()
        self.flowing = threading.Event()
        self.flowing.set()
        self.lose_answer_to = ""
        self._upstream = str(server.folder / f".s.PGSQL.{SERVER_PORT}")
        self._path = server.folder / f".s.PGSQL.{RELAY_PORT}"

    def __enter__(self) -> Self:
        self._listener = socket.create_server(str(self._path), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *failure: object) -> None:
        self.flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._path.unlink()

    def url(self, direct: str) -> str:
        return direct.replace(f"port={SERVER_PORT}", f"port={RELAY_PORT}")

    def take_trips(self) -> dict[str, int]:
        """Those since it was last asked, without the ones that a daemon makes by the clock."""
        trips, self.trips = self.trips, Counter()
        return {name: count for name, count in trips.items() if name not in CHORES}

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._pass_statements, args=[client], daemon=True).start()

    def _pass_statements(self, client: socket.socket) -> None:
        losing = threading.Event()
        with client, socket.socket(socket.AF_UNIX) as server, suppress(OSError):
            server.connect(self._upstream)
            answers = (server.dup(), client.dup(), losing)
            threading.Thread(target=self._pass_answers, args=answers, daemon=True).start()
            for message in _messages(client):
                self.flowing.wait()
                if message.startswith(b"P"):
                    called = re.search(rb"contextd\.(\w+)", message)
                    name = called[1].decode() if called else "other"
                    self.trips[name] += 1
                    if name == self.lose_answer_to:
                        self.lose_answer_to = ""
                        losing.set()
                server.sendall(message)
            server.shutdown(socket.SHUT_RDWR)

    @staticmethod
    def _pass_answers(
        server: socket.socket, client: socket.socket, losing: threading.Event
    ) -> None:
        with server, client, suppress(OSError):
            while answer := server.recv(1 << 16):
                if not losing.is_set():
                    client.sendall(answer)
                elif answer.endswith(READY_FOR_QUERY):
                    break
            client.shutdown(socket.SHUT_RDWR)
