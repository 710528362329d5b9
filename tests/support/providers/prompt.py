"""What every format is read into: a run of counted blocks, in the order that they are cached."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tests.support.tokens import count_tokens

from .shape import Json, require


@dataclass(frozen=True)
class Rules:
    """The numbers that differ by model, or that no provider publishes."""

    tokenizer: str = "o200k_base"
    context_window: int = 1_000_000
    call_tokens: int = 3  # besides a call's name and arguments
    file_page_tokens: int = 1000
    cache_min_tokens: int = 1024
    # False takes signatures and item ids on trust, for transcripts written elsewhere.
    verify_origin: bool = True
    # "prefix" caches all that it sees, "breakpoints" only up to a marker or the request's end.
    openai_cache: Literal["prefix", "breakpoints"] = "prefix"
    openai_accepts_breakpoints: bool = True
    anthropic_ratio: float = 1.5  # its tokens for each of the tokenizer's
    anthropic_tools_tokens: int = 346
    anthropic_image_max_tokens: int = 1568


class Block(NamedTuple):
    identity: str  # equal for two blocks exactly when the model reads the same
    tokens: int
    marked: bool = False
    text: str = ""  # of a plain text block, which OpenAI can match in part


@dataclass
class Prompt:
    rules: Rules
    blocks: list[Block] = field(default_factory=list)
    tools: dict[str, Json] = field(default_factory=dict)  # name -> schema of its arguments
    ends_with_results: bool = False
    uncached_tokens: int = 0
    _call_ids: set[str] = field(default_factory=set)
    _open_calls: list[str] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return self.uncached_tokens + sum(block.tokens for block in self.blocks)

    def count(self, text: str) -> int:
        return count_tokens(text, self.rules.tokenizer)

    def add(self, identity: Any, tokens: int, marked: bool = False) -> None:
        self.blocks.append(Block(repr(identity), tokens, marked))

    def add_opaque(self, value: Json, marked: bool = False) -> None:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        self.add(text, self.count(text), marked)

    def declare_tool(self, name: str, schema: Json | None) -> None:
        require(name not in self.tools, "tools", "tool names must be unique")
        self.tools[name] = schema or {}

    def open_call(self, call_id: str, path: str) -> None:
        require(call_id not in self._call_ids, path, "call ids must be unique")
        self._call_ids.add(call_id)
        self._open_calls.append(call_id)

    def close_call(self, call_id: str, path: str) -> None:
        require(call_id in self._open_calls, path, "a result must answer a call just before it")
        require(call_id == self._open_calls.pop(0), path, "results must keep their calls' order")

    def require_results(self, path: str) -> None:
        require(not self._open_calls, path, f"calls without a result: {self._open_calls}")
