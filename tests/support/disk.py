"""Makes the disk under a daemon or a command fail, from outside it (tests/tools/disk_faults.c).

disk = FaultyDisk(folder / "data")
with Daemon(folder, env=disk.env) as daemon:
    disk.kill_at(3)  # instead of the third write, sync, resize or rename from now
"""

import ctypes
import errno
import mmap
import os
from pathlib import Path

from tests.support.daemon import BINARY

LIBRARY = BINARY.parent / "tests/tools/disk_faults.so"
NOTHING, KILL, POWER_CUT, FAIL_ONCE, FAIL_FROM_NOW = range(5)


class Control(ctypes.Structure):
    _told = ("steps", "syncs", "unsynced")
    _asked = ("fault_step", "action", "error_number", "seed", "size_limit")
    _fields_ = tuple((name, ctypes.c_int64) for name in _told + _asked)


def mapped(layout: type[ctypes.Structure], path: Path) -> ctypes.Structure:
    """A zeroed struct in a new file, for another process to map too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(layout()))
    with path.open("r+b") as file:
        return layout.from_buffer(mmap.mmap(file.fileno(), 0))


class FaultyDisk:
    """A fault stays armed across restarts until `mend` is called."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        path = self.folder.with_name(self.folder.name + ".faults")
        self._control = mapped(Control, path)
        self.env = {
            "LD_PRELOAD": str(LIBRARY),
            "DISK_FAULTS_FOLDER": str(self.folder),
            "DISK_FAULTS_CONTROL": str(path),
            "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
        }

    @property
    def steps(self) -> int:
        return int(self._control.steps)

    @property
    def syncs(self) -> int:
        return int(self._control.syncs)

    @property
    def all_synced(self) -> bool:
        return not self._control.unsynced

    @property
    def struck(self) -> bool:
        """Whether the armed step has been reached."""
        return bool(self._control.action and self.steps >= self._control.fault_step)

    def _arm(self, action: int, step: int) -> None:
        self._control.fault_step = self.steps + step
        self._control.action = action

    def kill_at(self, step: int) -> None:
        self._arm(KILL, step)

    def cut_power_at(self, step: int, seed: int = 0) -> None:
        """Kills, and loses what is not synced: all of it, or with a seed half of the sectors."""
        self._control.seed = seed
        self._arm(POWER_CUT, step)

    def fail_at(self, step: int, number: int = errno.EIO, *, lasting: bool = False) -> None:
        self._control.error_number = number
        self._arm(FAIL_FROM_NOW if lasting else FAIL_ONCE, step)

    def fill(self, room_bytes: int = 0) -> None:
        """From now on the folder's files can grow by only so much together."""
        used = sum(path.stat().st_size for path in self.folder.iterdir() if path.is_file())
        self._control.size_limit = used + room_bytes

    def mend(self) -> None:
        self._control.action = NOTHING
        self._control.size_limit = 0
