"""The three APIs as plain calls."""

import collections
import hashlib
import itertools
from collections.abc import Callable
from typing import NamedTuple

from .cache import Bill, Cache
from .chat import Chat
from .messages import Messages
from .model import Reply
from .prompt import Prompt, Rules
from .responses import Responses
from .shape import Json, require

FORMATS = ("openai", "anthropic", "responses")


class Answer(NamedTuple):
    messages: list[Json]  # the reply, ready to append
    usage: Json


class Provider:
    """One account with each API: its caches, and the signatures and ids that it has handed out.

    A reply is the next one scripted, or else what `model` says."""

    def __init__(
        self,
        rules: Rules | None = None,
        model: Callable[[Prompt], Reply] = lambda _: Reply("Noted."),
    ) -> None:
        self.rules = rules or Rules()
        self.model = model
        self.bills: list[Bill] = []
        self.apis: dict[str, Chat | Messages | Responses] = {
            "openai": Chat(self._new_id),
            "anthropic": Messages(self._new_id),
            "responses": Responses(self._new_id),
        }
        self._caches = {name: Cache() for name in FORMATS}
        self._script: collections.deque[Reply] = collections.deque()
        self._serial = itertools.count()

    def script(self, *replies: Reply) -> None:
        self._script.extend(replies)

    def check(self, format: str, request: Json) -> int:
        """The request's input tokens, or a Refusal. It changes nothing."""
        return self._read(format, request).tokens

    def bill(self, format: str, request: Json) -> Bill:
        """Checks the request and passes it through the cache."""
        return self._bill(format, self._read(format, request))

    def respond(self, format: str, request: Json) -> Json:
        """The body of the API's answer."""
        prompt = self._read(format, request)
        reply = self._script.popleft() if self._script else self.model(prompt)
        said = [reply.text, *reply.thinking, *(call.arguments for call in reply.calls)]
        output_tokens = sum(prompt.count(text) for text in said if text)
        return self.apis[format].write(request, reply, self._bill(format, prompt), output_tokens)

    def send(self, format: str, request: Json) -> Answer:
        response = self.respond(format, request)
        return Answer(self.apis[format].messages(response), response["usage"])

    def _read(self, format: str, request: Json) -> Prompt:
        prompt = Prompt(self.rules)
        self.apis[format].read(request, prompt)
        tokens, window = prompt.tokens, self.rules.context_window
        require(tokens <= window, "prompt is too long", f"{tokens} tokens > {window} maximum")
        return prompt

    def _bill(self, format: str, prompt: Prompt) -> Bill:
        cache = self._caches[format]
        self.bills.append(
            cache.anthropic(prompt) if format == "anthropic" else cache.openai(prompt)
        )
        return self.bills[-1]

    def _new_id(self, prefix: str) -> str:
        return prefix + hashlib.sha256(b"%d" % next(self._serial)).hexdigest()[:24]
