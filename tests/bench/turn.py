"""A whole turn beside mem0, LangGraph and LlamaIndex, each holding 1,000 messages."""

import statistics
import time

from tests.bench import _workload as work
from tests.bench._peers import run_peer
from tests.bench._report import QUICK, duration, ratio, table, targets
from tests.bench._timing import Server, fresh_daemon, median, scratch
from tests.support.daemon import path_of

TURNS = 40 if QUICK else 200


def ours() -> tuple[float, float]:
    """Over HTTP; and as a Python agent sees it, with the answer parsed."""
    with fresh_daemon() as daemon:
        threads = [path_of("bench", user, "main") for user in ("c", "python")]
        for thread in threads:
            work.converse(daemon, thread, 1000)
        from_c, from_python = median(Server.of(daemon).play(work.turns(threads[0], TURNS))), []
        for call in work.turns(threads[1], TURNS):
            start = time.perf_counter()
            daemon.post(call.path, call.body).ok()
            if call.timed:
                from_python.append(time.perf_counter() - start)
    return from_c, statistics.median(from_python)


def main() -> None:
    with scratch() as folder:
        job = {
            "folder": str(folder),
            "history": work.history(1000),
            "turns": list(zip(work.questions(TURNS), work.texts(1), strict=False)),
        }
        peers = run_peer("tests.bench._peers.turn", job)
    from_c, from_python = ours()
    table(
        "A whole turn: store a message, search memory, trim to 8,000 tokens, build the prompt",
        ["", "With MiniLM", "With vectors given"],
        [
            *([name, duration(t["minilm"]), duration(t["given"])] for name, t in peers.items()),
            ["contextd, synced to disk, with its own word vectors", duration(from_c), ""],
            ["The same called from Python, with the answer parsed", duration(from_python), ""],
        ],
    )
    minilm, given = (min(peer[kind] for peer in peers.values()) for kind in ("minilm", "given"))
    targets(
        "The fastest peer over contextd",
        [
            ratio("With MiniLM", minilm, from_c, 20, 50, higher=True),
            ratio("With vectors given", given, from_c, 5, 10, higher=True),
        ],
    )


if __name__ == "__main__":
    main()
