"""A seeded mix of writes, compactions, erasures and expiry, and a model of what must be held.

    work = Workload(seed, [daemon, replica])  # each call goes to one of them, at random
    work.run(200)  # or: `with running(workloads): ...`, a thread for each
    work.check()

An acknowledged write is there and an acknowledged erasure holds. A call that got a 5xx or no answer
is whole or absent for each user, and the next step finds out which. Every text has a mark of its
own, so one that shows in a prompt, a summary or a recall after its item has gone is caught too.
"""

from __future__ import annotations

import http.client
import json
import math
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from tests.support.daemon import Client, Reply, path_of

USERS = ("u1", "u10")
BUDGET = 900  # a thread is compacted every few turns
TTL_SECONDS = 1
FILLER = "Let us go over all of this once more, slowly. "
MIX = {
    "turn": 60,
    "answer": 40,
    "tool_step": 30,
    "compaction": 4,
    "fact": 20,
    "edit_fact": 6,
    "recall": 6,
    "replace_from": 3,
    "erase_fact": 4,
    "erase_message": 6,
    "erase_containing": 4,
    "erase_thread": 2,
    "erase_user": 1,
    "erase_tenant": 0.5,
}
WHOLE_USERS = ("erase_user", "erase_tenant")


class NoAnswerError(Exception):
    """The connection failed, or the status was a 5xx."""

    def __init__(self, reply: Reply | None) -> None:
        super().__init__(reply.body if reply else "no reply")
        self.status = reply.status if reply else None


@dataclass(frozen=True)
class Item:
    """A message, or a fact with its key as `name` and no `thread`."""

    thread: str | None
    name: str
    body: Any
    mark: str = field(default="", compare=False)
    source: tuple[str, str] | None = None
    expires: tuple[float, float] = field(default=(math.inf, math.inf), compare=False)  # between

    @property
    def lasts(self) -> bool:
        return self.expires[0] == math.inf


@dataclass
class Call:
    method: str
    path: str
    body: Any
    after: dict[str, list[Item]]  # what each user that it changes will hold
    erases: bool = False


def without(items: list[Item], goes: Callable[[Item], bool]) -> list[Item]:
    """Erasing a message erases the facts drawn from it."""
    gone = {(item.thread, item.name) for item in items if goes(item)}
    return [item for item in items if not {(item.thread, item.name), item.source} & gone]


def in_order(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda item: (item.thread or "", "" if item.thread else item.name))


def exported(line: dict[str, Any]) -> Item:
    if line["type"] == "message":
        return Item(line["thread"], line["id"], line["message"])
    sources = [(source["thread"], source["message"]) for source in line["sources"]]
    return Item(None, line["key"], line["text"], source=sources[0] if sources else None)


class Workload:
    """For one thread. It has a tenant to itself, unless it is given a `shared_tenant`: workloads
    that share one contend for the same users, in threads of their own, and never erase them."""

    def __init__(self, seed: int, clients: Sequence[Client], shared_tenant: str = "") -> None:
        self.clients = clients
        self.name = f"w{seed}-"
        self.tenant = shared_tenant or f"tenant-{seed}"
        self.held: dict[str, list[Item]] = {user: [] for user in USERS}
        self.erased: set[str] = set()  # the marks that acknowledged erasures took
        self.outcomes: Counter[str] = Counter()
        self.steps = 0
        self._random = random.Random(seed)
        self._router = random.Random(seed)
        self._count = 0
        self._doubted: dict[str, list[Item]] = {}
        self._versions: dict[str, int] = {}
        self._receipts: list[dict[str, Any]] = []
        self._mix = MIX | dict.fromkeys(WHOLE_USERS if shared_tenant else (), 0)

    def run(self, steps: int) -> None:
        for _ in range(steps):
            self.step()

    def step(self, kind: str = "") -> bool:
        """Makes one call, of one of the kinds in MIX, and tells whether it was acknowledged."""
        self.steps += 1
        try:
            self.settle()
            self.perform(self.plan(kind))
        except NoAnswerError:
            return False
        return True

    def settle(self) -> None:
        """Finds out what became of a call that was not acknowledged."""
        for user in list(self._doubted):
            self._check_user(user)

    def check(self) -> None:
        """Compares all that is held with the model. NoAnswerError if it cannot be read."""
        for user in USERS:
            self._check_user(user)
        for receipt in self._receipts:
            assert self._send("GET", f"/v1/erasures/{receipt['id']}").ok() == receipt
        self._receipts.clear()

    def _send(self, method: str, path: str, body: Any = None) -> Reply:
        try:
            reply = self._router.choice(self.clients).request(method, path, body)
        except (OSError, http.client.HTTPException) as failure:
            raise NoAnswerError(None) from failure
        if reply.status >= 500:
            assert reply.json["code"] != "corrupt", reply.body
            raise NoAnswerError(reply)
        return reply

    def plan(self, kind: str) -> Call:
        while True:
            name = kind or self._random.choices(list(self._mix), list(self._mix.values()))[0]
            thread = self.name + self._random.choice("ab")
            call: Call | None = getattr(self, f"_{name}")(self._random.choice(USERS), thread)
            if call:
                self.outcomes[name] += 1
                return call
            if kind:  # it had nothing to work on
                self.perform(self.plan(self._random.choice(["turn", "fact"])))

    def perform(self, call: Call) -> None:
        began = time.time()
        try:
            reply = self._send(call.method, call.path, call.body)
        except NoAnswerError as failure:
            self.outcomes["unanswered"] += 1
            refused = failure.status == 507 and not call.erases
            self._doubted = {} if refused else self._timed(call.after)
            raise
        answer = reply.ok()
        for user, items in self._timed(call.after).items():
            if call.erases:
                self.erased |= {i.mark for i in self.held[user]} - {i.mark for i in items}
            self.held[user] = items
            self._check_marks(user, reply.body, began)
        if "appended" in answer:
            thread = call.path.rpartition("/")[0]
            assert answer["version"] > self._versions.get(thread, 0), f"{thread}: version reused"
            self._versions[thread] = answer["version"]
            self.outcomes["compactions"] += bool(answer.get("trace", {}).get("compacted"))
        if "erased_at" in answer:
            self._receipts.append(answer)

    @staticmethod
    def _timed(after: dict[str, list[Item]]) -> dict[str, list[Item]]:
        """A new item's clock started at some moment of the call that has just ended."""
        latest = time.time() + TTL_SECONDS
        return {
            user: [
                i if i.lasts else replace(i, expires=(i.expires[0], min(i.expires[1], latest)))
                for i in items
            ]
            for user, items in after.items()
        }

    def _check_marks(self, user: str, served: bytes, began: float) -> None:
        allowed = {item.mark for item in self.held[user] if item.expires[1] >= began}
        found = set(re.findall(rf"MK-{self.name}\d+-Z", served.decode()))
        assert found <= allowed, f"{self.tenant}/{user} was served {found - allowed}"

    def _check_user(self, user: str) -> None:
        began = time.time()
        reply = self._send("GET", f"{path_of(self.tenant, user)}/export")
        ended = time.time()
        assert reply.status in (200, 404), reply.body
        lines = [json.loads(line) for line in reply.body.splitlines()]
        items = [exported(line) for line in lines if line["type"] in ("message", "fact")]
        found = in_order([item for item in items if item.name.startswith(self.name)])

        def expected(model: list[Item]) -> list[Item]:
            return [
                item
                for item in in_order(model)
                if item.expires[0] > ended or (item.expires[1] >= began and item in found)
            ]

        before, after = self.held[user], self._doubted.pop(user, None)
        if after is not None and found != expected(before):
            self.outcomes["held_unanswered"] += 1
            self.held[user] = after
        wanted = expected(self.held[user])
        assert found == wanted, (
            f"{self.tenant}/{user} lacks {[i for i in wanted if i not in found]}, "
            f"has too {[i for i in found if i not in wanted]}, in doubt: {after is not None}"
        )
        self._check_marks(user, reply.body, began)
        self.held[user] = [item for item in self.held[user] if item.lasts or item in found]

    # What follows plans one call each, or gives None where there is nothing to work on.

    def _new_mark(self) -> str:
        self._count += 1
        return f"MK-{self.name}{self._count}-Z"

    def _expiry(self) -> tuple[float, float]:
        passing = self._random.random() < 0.15
        return (time.time() + TTL_SECONDS - 0.001 if passing else math.inf, math.inf)

    def _said(self, thread: str, role: str, **fields: Any) -> Item:
        mark = self._new_mark()
        text = f"Order {mark} is booked. {FILLER * self._random.choice([0, 1, 3, 8])}"
        body = {"role": role, "content": text, **fields}
        return Item(thread, f"{self.name}{self._count}", body, mark, expires=self._expiry())

    def _pick(self, user: str, *, fact: bool) -> Item | None:
        items = [item for item in self.held[user] if item.lasts and (not item.thread) == fact]
        return self._random.choice(items) if items else None

    def _append(self, user: str, route: str, new: list[Item], **fields: Any) -> Call:
        envelopes = [
            {
                "id": item.name,
                "message": item.body,
                "ttl": None if item.lasts else f"{TTL_SECONDS}s",
            }
            for item in new
        ]
        path = f"{path_of(self.tenant, user, new[0].thread)}/{route}"
        return Call("POST", path, {"append": envelopes, **fields}, {user: self.held[user] + new})

    def _turn(self, user: str, thread: str) -> Call:
        return self._append(user, "context", [self._said(thread, "user")], budget=BUDGET)

    def _compaction(self, user: str, thread: str) -> Call:
        said = [self._said(thread, role) for role in ["user", "assistant"] * 10 + ["user"]]
        return self._append(user, "context", said, budget=BUDGET)

    def _answer(self, user: str, thread: str) -> Call:
        said = [self._said(thread, role) for role in ("assistant", "user", "assistant")]
        return self._append(user, "messages", said[: self._random.choice([1, 3])])

    def _tool_step(self, user: str, thread: str) -> Call:
        call = {"id": f"c{self._count}", "type": "function"}
        calls = [{**call, "function": {"name": "look_up", "arguments": "{}"}}]
        new = [
            self._said(thread, "user"),
            self._said(thread, "assistant", tool_calls=calls),
            self._said(thread, "tool", tool_call_id=call["id"]),
        ]
        last = [item for item in self.held[user] if item.thread == thread][-1:]
        turn_is_open = last and last[0].lasts and last[0].body["role"] == "user"
        return self._append(user, "context", new[1:] if turn_is_open else new, budget=BUDGET)

    def _fact(self, user: str, _thread: str) -> Call:
        mark, number, expires = self._new_mark(), self._random.randrange(6), self._expiry()
        drawn = self._pick(user, fact=False) if number % 2 else None
        source = (str(drawn.thread), drawn.name) if drawn else None
        fact = Item(None, f"{self.name}k{number}", f"Order {mark} is paid.", mark, source, expires)
        body = {
            "key": fact.name,
            "text": fact.body,
            "pinned": number == 0,
            "ttl": None if fact.lasts else f"{TTL_SECONDS}s",
            "sources": [{"thread": source[0], "message": source[1]}] if source else [],
        }
        others = [item for item in self.held[user] if item.name != fact.name]
        return Call("POST", f"{path_of(self.tenant, user)}/facts", body, {user: [*others, fact]})

    def _fact_path(self, user: str, fact: Item) -> str:
        facts = f"{path_of(self.tenant, user)}/facts"
        listed = self._send("GET", f"{facts}?limit=1000").ok()["items"]
        ids = [held["id"] for held in listed if held["key"] == fact.name]
        assert len(ids) == 1, f"{self.tenant}/{user} holds {len(ids)} of {fact}"
        return f"{facts}/{ids[0]}"

    def _edit_fact(self, user: str, _thread: str) -> Call | None:
        if not (old := self._pick(user, fact=True)):
            return None
        mark = self._new_mark()
        new = replace(old, body=f"Order {mark} is refunded.", mark=mark)
        after = [new if item is old else item for item in self.held[user]]
        return Call("PATCH", self._fact_path(user, old), {"text": new.body}, {user: after})

    def _recall(self, user: str, _thread: str) -> Call:
        path = f"{path_of(self.tenant, user)}/recall"
        return Call("POST", path, {"query": "Which order is booked?"}, {user: self.held[user]})

    def _replace_from(self, user: str, _thread: str) -> Call | None:
        if not (first := self._pick(user, fact=False)):
            return None
        new = self._said(str(first.thread), "user")
        call = self._append(user, "context", [new], budget=BUDGET, replace_from=first.name)
        later = self.held[user][self.held[user].index(first) :]
        kept = without(self.held[user], lambda item: item.thread == first.thread and item in later)
        return replace(call, after={user: [*kept, new]}, erases=True)

    def _erasure(self, user: str, path: str, goes: Callable[[Item], bool]) -> Call:
        return Call("DELETE", path, None, {user: without(self.held[user], goes)}, erases=True)

    def _erase_fact(self, user: str, _thread: str) -> Call | None:
        if not (fact := self._pick(user, fact=True)):
            return None
        return self._erasure(user, self._fact_path(user, fact), fact.__eq__)

    def _erase_message(self, user: str, _thread: str) -> Call | None:
        if not (message := self._pick(user, fact=False)):
            return None
        path = f"{path_of(self.tenant, user, message.thread)}/messages/{message.name}"
        return self._erasure(user, path, message.__eq__)

    def _erase_containing(self, user: str, _thread: str) -> Call | None:
        if not (item := self._pick(user, fact=self._random.random() < 0.3)):
            return None
        call = self._erasure(user, f"{path_of(self.tenant, user)}/erase", item.__eq__)
        return replace(call, method="POST", body={"containing": item.mark.lower()})

    def _erase_thread(self, user: str, _thread: str) -> Call | None:
        if not (message := self._pick(user, fact=False)):
            return None
        path = path_of(self.tenant, user, message.thread)
        return self._erasure(user, path, lambda item: item.thread == message.thread)

    def _erase_user(self, user: str, _thread: str) -> Call:
        return self._erasure(user, f"{path_of(self.tenant, user)}?confirm={user}", bool)

    def _erase_tenant(self, _user: str, _thread: str) -> Call:
        path = f"{path_of(self.tenant)}?confirm={self.tenant}"
        return Call("DELETE", path, None, {user: [] for user in USERS}, erases=True)


@contextmanager
def running(workloads: Sequence[Workload]) -> Iterator[None]:
    """Runs each in a thread of its own until the block ends, and raises what any of them found."""
    ended = threading.Event()

    def run(workload: Workload) -> None:
        while not ended.is_set():
            if not workload.step():
                ended.wait(0.005)

    with ThreadPoolExecutor(len(workloads)) as pool:
        runs = [pool.submit(run, workload) for workload in workloads]
        try:
            yield
        finally:
            ended.set()
    for finished in runs:
        finished.result()
