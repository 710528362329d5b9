"""Anthropic's thinking blocks, each signed over what came before it."""

import base64
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .shape import Json, require

_THINKING_TYPES = ("thinking", "redacted_thinking")


def blocks_of(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def as_read(block: Json) -> Json:
    """The block without what the model does not see: markers, nulls and the order of its keys."""
    seen = {key: block[key] for key in sorted(block) if block[key] is not None}
    seen.pop("cache_control", None)
    if block.get("type") == "tool_result":
        seen["content"] = [as_read(inner) for inner in blocks_of(seen.pop("content", None))]
    return seen


def _token(block: Json) -> str:
    return str(block.get("signature", block.get("data")))


def _thinking_by_message(request: Json) -> Iterator[tuple[bytes, list[Json]]]:
    """The hash of all before each message, and its thinking. Ends with the reply's hash."""
    head = request.get("tools", []) + blocks_of(request.get("system"))
    prefix = hashlib.sha256(repr([as_read(block) for block in head]).encode())
    for message in request["messages"]:
        blocks = blocks_of(message["content"])
        yield prefix.digest(), [block for block in blocks if block["type"] in _THINKING_TYPES]
        for block in blocks:
            if block["type"] not in _THINKING_TYPES:
                prefix.update(repr((message["role"], as_read(block))).encode())
    yield prefix.digest(), []


class _Seal(NamedTuple):
    prefix: bytes
    earlier: str | None  # the last thinking block that the model could see
    blocks: list[Json]


class Signer:
    def __init__(self, new_id: Callable[[str], str]) -> None:
        self._new_id = new_id
        self._seals: dict[str, _Seal] = {}

    def sign(self, request: Json, thinking: Sequence[str | None]) -> list[Json]:
        if not thinking:
            return []
        blocks = []
        for text in thinking:
            token = base64.b64encode(self._new_id("sig").encode() * 12).decode()
            if text is None:
                blocks.append({"type": "redacted_thinking", "data": token})
            else:
                blocks.append({"type": "thinking", "thinking": text, "signature": token})
        history = list(_thinking_by_message(request))
        earlier = [_token(held[-1]) for _, held in history if held]
        seal = _Seal(history[-1][0], earlier[-1] if earlier else None, list(map(dict, blocks)))
        self._seals |= {_token(block): seal for block in blocks}
        return blocks

    def verify(self, request: Json) -> None:
        earlier = None
        for index, (prefix, blocks) in enumerate(_thinking_by_message(request)):
            if not blocks:
                continue
            path = f"messages[{index}]"
            require(_token(blocks[0]) in self._seals, path, "invalid signature in thinking block")
            seal = self._seals[_token(blocks[0])]
            require(blocks == seal.blocks, path, "thinking blocks cannot be modified")
            require(prefix == seal.prefix, path, "thinking was signed over another prefix")
            require(earlier in (None, seal.earlier), path, "thinking is missing from the middle")
            earlier = _token(blocks[-1])
