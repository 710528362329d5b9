"""Runs the benchmarks: every module here whose name starts with a letter, or those named.

Each prints Markdown. One that fails does not stop the others.
"""

import subprocess
import sys
import time
from pathlib import Path

from tests.bench._report import hardware


def main() -> None:
    known = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    chosen = " ".join(sys.argv[1:]).replace(",", " ").split() or known
    if unknown := [name for name in chosen if name not in known]:
        sys.exit(f"No benchmark is called {', '.join(unknown)}. There are: {', '.join(known)}.")

    print(f"# Benchmarks\n\n{hardware()}\n", flush=True)
    failed = []
    for name in chosen:
        started = time.monotonic()
        if subprocess.run([sys.executable, "-m", f"tests.bench.{name}"]).returncode:
            failed.append(name)
        print(f"[{name} took {time.monotonic() - started:.0f} s]", file=sys.stderr)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
