"""HTTP a byte at a time, for what no ordinary client would send."""

import http.client
import socket

from tests.support.daemon import Daemon, Reply


def head(daemon: Daemon, line: str, *headers: str) -> bytes:
    """A request up to its body, with the admin token: `head(daemon, "GET /healthz")`."""
    lines = [f"{line} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {daemon.token}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode()


def read_reply(peer: socket.socket) -> Reply:
    response = http.client.HTTPResponse(peer)
    response.begin()
    return Reply(response.status, response.headers, response.read())


def is_closed(peer: socket.socket) -> bool:
    """Waits for the next byte, and tells whether the end came instead."""
    try:
        return peer.recv(1) == b""
    except ConnectionResetError:
        return True
