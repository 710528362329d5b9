"""Conversations, questions and tools to time the daemon with, all from the data folder."""

import functools
import itertools
import json
import random
import re
from collections.abc import Iterator
from typing import Any

from tests.bench._report import DATA
from tests.bench._timing import Call
from tests.support.daemon import Client

BATCH = 1000

Message = dict[str, str]


@functools.cache
def records(name: str) -> list[Any]:
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


@functools.cache
def utterances() -> list[str]:
    return [message["text"] for talk in records("locomo.jsonl") for message in talk["messages"]]


def texts(seed: int = 0) -> Iterator[str]:
    """Seed 0 starts with the real conversations. After those, their sentences are shuffled."""
    if seed == 0:
        yield from utterances()
    chance, pool = random.Random(seed), _sentences()
    while True:
        yield " ".join(chance.choices(pool, k=chance.randint(2, 4)))


@functools.cache
def _sentences() -> list[str]:
    return [part for text in utterances() for part in re.split(r"(?<=[.!?]) ", text)]


def prose(size_bytes: int, seed: int = 1) -> str:
    source = texts(seed)
    return " ".join(itertools.islice(source, size_bytes // 40 + 3))[:size_bytes]


def questions(count: int, seed: int = 0) -> list[str]:
    """About the first three conversations, which are in a history of 1,000 messages."""
    pool = [item["text"] for talk in records("locomo.jsonl")[:3] for item in talk["questions"]]
    random.Random(seed).shuffle(pool)
    return list(itertools.islice(itertools.cycle(pool), count))


def said(role: str, text: str) -> Message:
    return {"role": role, "content": text}


def history(count: int, seed: int = 0) -> list[Message]:
    pairs = zip(itertools.cycle(["user", "assistant"]), texts(seed))
    return list(itertools.starmap(said, itertools.islice(pairs, count)))


def store(client: Client, thread: str, messages: list[Message]) -> None:
    for start in range(0, len(messages), BATCH):
        client.post(f"{thread}/messages", {"append": messages[start : start + BATCH]}).ok()


def converse(client: Client, thread: str, count: int, seed: int = 0, **options: Any) -> None:
    """Stores `count` messages, and talks on until a prompt is three quarters full.

    A prompt is smallest just after a compaction, and timing it there would flatter us.
    """
    messages = history(count + 600, seed)
    start = max(count - 100, 0)
    store(client, thread, messages[:start])
    for at in range(start, len(messages), 2):
        answer = client.post(f"{thread}/context", {"append": [messages[at]], **options}).ok()
        store(client, thread, [messages[at + 1]])
        if at + 2 >= count and 0.75 < answer["token_count"] / answer["budget"] < 0.9:
            return
    raise RuntimeError("the prompt never came to three quarters of the budget")


def dry_runs(thread: str, count: int, **options: Any) -> list[Call]:
    return [
        Call("POST", f"{thread}/context", {"append": [said("user", q)], "dry_run": True, **options})
        for q in questions(count)
    ]


def turns(thread: str, count: int, seed: int = 0, **options: Any) -> list[Call]:
    """The call before the model is timed. Storing the model's answer is not."""
    calls = []
    for question, answer in zip(questions(count, seed), texts(seed + 1), strict=False):
        calls += [
            Call("POST", f"{thread}/context", {"append": [said("user", question)], **options}),
            Call("POST", f"{thread}/messages", {"append": [said("assistant", answer)]}, False),
        ]
    return calls


def airline_head() -> dict[str, Any]:
    """A real agent's `system` and `tools`, of about 15 KB together."""
    return {
        "system": records("airline.jsonl")[0]["messages"][0]["content"],
        "tools": json.loads((DATA / "airline_tools.json").read_text()),
    }


@functools.cache
def intents() -> dict[str, Any]:
    return json.loads((DATA / "clinc150.json").read_text())


def router_options() -> dict[str, Any]:
    """For a daemon with 150 intents of 100 examples each."""
    examples: dict[str, list[str]] = {}
    for text, intent in intents()["train"]:
        examples.setdefault(intent, []).append(text)
    return {
        "config": "[router]\nexamples_file = intents.json\n",
        "files": {"intents.json": json.dumps(examples)},
    }


def sections(count: int) -> list[dict[str, Any]]:
    sides = ["none", "none", "end", "middle"]
    return [
        {"name": f"s{n}", "text": text, "priority": n * 7 % 11, "truncate": sides[n % 4]}
        for n, text in zip(range(count), texts(1), strict=False)
    ]


def documents(count: int) -> list[dict[str, Any]]:
    return [{"id": f"d{n}", "text": prose(1000, n + 1)} for n in range(count)]


def facts(count: int, seed: int = 1) -> list[dict[str, Any]]:
    pairs = zip(range(count), texts(seed), strict=False)
    return [{"text": f"Note {seed}-{n}: {text}"} for n, text in pairs]


def store_facts(client: Client, user: str, count: int) -> list[str]:
    """Returns their ids."""
    ids = []
    for start in range(0, count, BATCH):
        body = {"facts": facts(min(BATCH, count - start), start + 1)}
        ids += [item["id"] for item in client.post(f"{user}/facts", body).ok()["items"]]
    return ids


def step(number: int, result_bytes: int) -> list[dict[str, Any]]:
    """A tool call and its result."""
    function = {"name": "read_file", "arguments": json.dumps({"path": f"notes/{number}.txt"})}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": prose(result_bytes, number + 1)},
    ]
