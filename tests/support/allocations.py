"""Makes a daemon's allocations fail (tests/tools/allocation_faults.c).

heap = FaultyHeap(folder)
with Daemon(folder, binary=heap.binary, env=heap.env) as daemon:
    heap.fail_at(3)  # the third allocation from now, in any thread
"""

import ctypes
from pathlib import Path

from tests.support.daemon import BINARY
from tests.support.disk import mapped


class Control(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in ("made", "first", "last"))


class FaultyHeap:
    binary = BINARY.parent / "tests/tools/contextd_short_of_memory"

    def __init__(self, folder: Path) -> None:
        self._control = mapped(Control, folder / "allocations.faults")
        self.env = {"ALLOCATION_FAULTS_CONTROL": str(folder / "allocations.faults")}

    @property
    def struck(self) -> bool:
        return bool(0 < self._control.first <= self._control.made)

    def fail_at(self, number: int, *, lasting: bool = False) -> None:
        self._control.first = self._control.made + number
        self._control.last = 2**62 if lasting else self._control.first

    def mend(self) -> None:
        self._control.last = self._control.first = 0
