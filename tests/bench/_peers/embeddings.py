"""MiniLM's vectors of many texts, worked out once and kept in the build folder."""

import hashlib
import json
import sys
from pathlib import Path

from tests.bench._peers import ROOT, run_peer


def minilm_vectors(texts: list[str]) -> Path:
    """A NumPy file with a row for each text."""
    digest = hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]
    path = ROOT / "build" / f"minilm-{digest}.npy"
    if not path.exists():
        run_peer("tests.bench._peers.embeddings", {"texts": texts, "path": str(path)})
    return path


if __name__ == "__main__":
    import numpy as np

    from tests.bench._peers.minilm import MiniLM

    job = json.load(sys.stdin)
    np.save(job["path"], MiniLM().embed(job["texts"]))
    print("null")
