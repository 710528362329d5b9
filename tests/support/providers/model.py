"""What the stand-in's model says, in no provider's shape."""

import json
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from .prompt import Prompt
from .shape import Json

REDACTED = None

_PROSE = (
    "the order was sent to Lima on Friday and your refund of $41.50 is done; booking QX7R2M has"
    ' two bags, seat 14C. Shall I change it? café 花生 naïve 🙂 "quoted" back\\slash </tag> \n'
)
_WORDS = _PROSE.split(" ")


class Call(NamedTuple):
    name: str
    arguments: str = "{}"
    id: str | None = None  # made up where it is not given


class Reply(NamedTuple):
    """Thinking becomes signed blocks on Anthropic, one reasoning item on Responses, and nothing
    on Chat Completions."""

    text: str | None = None
    calls: Sequence[Call] = ()
    thinking: Sequence[str | None] = ()


class RandomModel:
    """Seeded replies that call the request's own tools, with arguments that fit their schemas."""

    def __init__(self, seed: int, call_chance: float = 0.5, thinking_chance: float = 0.5) -> None:
        self._random = random.Random(seed)
        self._call_chance = call_chance
        self._thinking_chance = thinking_chance

    def __call__(self, prompt: Prompt) -> Reply:
        choose = self._random
        calls, thinking = [], []
        if prompt.tools and choose.random() < self._call_chance:
            for name in choose.choices(list(prompt.tools), k=choose.choice((1, 1, 2, 3))):
                calls.append(Call(name, json.dumps(self._value(prompt.tools[name]))))
        if choose.random() < self._thinking_chance:
            kinds = [self._text(80), self._text(20), "", REDACTED]
            thinking = choose.choices(kinds, k=choose.choice((1, 1, 2)))
        silent = calls and choose.random() < 0.6
        return Reply(None if silent else self._text(60), calls, thinking)

    def _text(self, most_words: int) -> str:
        words = self._random.choices(_WORDS, k=self._random.randint(1, most_words))
        return " ".join(["Well,", *words])

    def _value(self, schema: Json) -> Any:
        if "enum" in schema:
            return self._random.choice(schema["enum"])
        match schema.get("type", "object"):
            case "object":
                members = schema.get("properties", {})
                return {name: self._value(member) for name, member in members.items()}
            case "array":
                return [self._value(schema.get("items", {}))]
            case "integer" | "number":
                return self._random.randrange(1000)
            case "boolean":
                return self._random.random() < 0.5
        return f"ID-{self._random.randrange(100_000)}"
