"""Kept-alive connections to one daemon, and the rule for sending a request again."""

import collections
import contextlib
import http.client
import os
import random
import select
import socket
import ssl
import time
from urllib.parse import urlsplit

from .errors import Unavailable, error_for

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0
_OUTCOME_UNKNOWN = ("no_answer", "unavailable")


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


def _was_closed(connection: http.client.HTTPConnection) -> bool:
    """An idle connection has nothing to read but its end."""
    poll = select.poll()
    poll.register(connection.sock, select.POLLIN)
    return bool(poll.poll(0))


class Transport:
    """Any thread may call it, and so may a forked child."""

    def __init__(
        self, url: str, token: str, timeout: float, retries: int, tls: ssl.SSLContext | None
    ) -> None:
        self._url = url
        self._parts = urlsplit(url)
        if self._parts.scheme not in ("http", "https", "unix"):
            raise ValueError(f"the url must start with http://, https:// or unix:, unlike {url!r}")
        self._prefix = "" if self._parts.scheme == "unix" else self._parts.path.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._timeout = timeout
        self._retries = retries
        self._tls = tls
        self._idle: collections.deque[http.client.HTTPConnection] = collections.deque()
        self._process = os.getpid()

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def send(self, method: str, path: str, body: bytes | None, repeatable: bool) -> bytes:
        """A request that may have been carried out is sent again only if it is `repeatable`."""
        for attempt in range(self._retries):
            try:
                return self._send_once(method, path, body)
            except Unavailable as failure:
                timed_out = isinstance(failure.__cause__, TimeoutError)
                if timed_out or (failure.code in _OUTCOME_UNKNOWN and not repeatable):
                    raise
            pause = min(_FIRST_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS)
            time.sleep(pause * random.uniform(0.75, 1.25))
        return self._send_once(method, path, body)

    def _send_once(self, method: str, path: str, body: bytes | None) -> bytes:
        connection = self._connected()
        try:
            # The daemon refuses a large body before it has all been sent, and its answer says why.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, self._prefix + path, body, self._headers)
            response = connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException) as cause:
            connection.close()
            raise self._unavailable("no_answer", "gave no answer", cause) from cause
        if not response.will_close:
            self._idle.append(connection)
        if response.status >= 300:
            raise error_for(response.status, response.headers.get_content_type(), answer)
        return answer

    def _take_idle(self) -> http.client.HTTPConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connected(self) -> http.client.HTTPConnection:
        if self._process != os.getpid():
            # Sharing a socket with the parent would hand one user's answer to another.
            self.close()
            self._process = os.getpid()
        while connection := self._take_idle():
            if not _was_closed(connection):
                return connection
            connection.close()
        connection = self._unconnected()
        try:
            connection.connect()
        except OSError as cause:
            connection.close()
            raise self._unavailable("unreachable", "cannot be reached", cause) from cause
        return connection

    def _unconnected(self) -> http.client.HTTPConnection:
        host = self._parts.netloc
        if self._parts.scheme == "unix":
            return _UnixConnection(self._url.removeprefix("unix:"), self._timeout)
        if self._parts.scheme == "https":
            return http.client.HTTPSConnection(host, timeout=self._timeout, context=self._tls)
        return http.client.HTTPConnection(host, timeout=self._timeout)

    def _unavailable(self, code: str, what: str, cause: Exception) -> Unavailable:
        return Unavailable({"code": code, "detail": f"contextd at {self._url} {what}: {cause}"})
