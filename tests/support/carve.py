"""Reads a data folder as someone who holds the master key and every byte of it."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.daemon import BINARY, Daemon

TOOL = BINARY.parent / "tests/tools/carve"


def carve_folder(data: Path, secrets: Path) -> bytes:
    """All that can be decrypted with any key in `secrets`, and then the files as they are."""
    keys = "".join("".join(path.read_text().split()) for path in secrets.glob("*.key"))
    raw = {path: path.read_bytes() for path in data.rglob("*") if path.is_file()}
    used = [path for path, held in raw.items() if held != bytes(len(held))]
    carved = subprocess.run([TOOL, keys, *used], capture_output=True, check=True).stdout
    return b"".join([carved, *(raw[path] for path in used)])


def carve(daemon: Daemon) -> bytes:
    """Use as `assert b"canary" not in carve(daemon)`. The daemon may be running.

    The promise on PostgreSQL is about its tables, so there a copy of every row is carved.
    """
    if not daemon.database:
        return carve_folder(daemon.data, daemon.secrets)
    with TemporaryDirectory() as folder:
        daemon.run("backup", folder).check_returncode()
        return carve_folder(Path(folder), daemon.secrets)
