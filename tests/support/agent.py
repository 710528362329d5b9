"""An agent that keeps its thread in the daemon, and has every request checked by a provider."""

import base64
import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from tests.support.daemon import Client
from tests.support.providers import Provider, Reply, StandIn
from tests.support.tokens import count_tokens

Json = dict[str, Any]

ALL_FORMATS = ("openai", "anthropic", "responses", "text")
PDF = base64.b64encode(b"%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n%%EOF\n").decode()


class Image(NamedTuple):
    data: str


class Pdf(NamedTuple):
    data: str = PDF


Content = str | Sequence[str | Image | Pdf]


def png(width: int, height: int, padding: int = 0) -> Image:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(height * (1 + (width + 7) // 8))))
    comment = chunk(b"tEXt", b"Comment\0" + b"x" * padding)
    image = b"\x89PNG\r\n\x1a\n" + header + comment + pixels + chunk(b"IEND", b"")
    return Image(base64.b64encode(image).decode())


def _block(shape: str, item: str | Image | Pdf) -> Json:
    if isinstance(item, str):
        return {"type": "input_text" if shape == "responses" else "text", "text": item}
    is_image = isinstance(item, Image)
    media_type = "image/png" if is_image else "application/pdf"
    url = f"data:{media_type};base64,{item.data}"
    file = {"filename": "bill.pdf", "file_data": url}
    if shape == "anthropic":
        source = {"type": "base64", "media_type": media_type, "data": item.data}
        return {"type": "image" if is_image else "document", "source": source}
    if shape == "responses":
        image = {"type": "input_image", "image_url": url, "detail": "auto"}
        return image if is_image else {"type": "input_file", **file}
    return (
        {"type": "image_url", "image_url": {"url": url}}
        if is_image
        else {"type": "file", "file": file}
    )


def _content(shape: str, content: Content) -> str | list[Json]:
    return content if isinstance(content, str) else [_block(shape, item) for item in content]


def question(content: Content, shape: str = "openai") -> Json:
    return {"role": "user", "content": _content(shape, content)}


def answer(text: str) -> Json:
    return {"role": "assistant", "content": text}


def calls(shape: str, *ids: str, name: str = "look", arguments: str = "{}") -> list[Json]:
    """One reply that makes a call under each id."""
    function = {"name": name, "arguments": arguments}
    if shape == "responses":
        return [{"type": "function_call", "call_id": id, **function} for id in ids]
    if shape == "anthropic":
        use = {"type": "tool_use", "name": name, "input": json.loads(arguments)}
        return [{"role": "assistant", "content": [{**use, "id": id} for id in ids]}]
    made = [{"id": id, "type": "function", "function": function} for id in ids]
    return [{"role": "assistant", "content": None, "tool_calls": made}]


def results(shape: str, *pairs: tuple[str, Content]) -> list[Json]:
    """What answers the calls, given each one's id and content."""
    given = [(id, _content(shape, content)) for id, content in pairs]
    if shape == "responses":
        return [{"type": "function_call_output", "call_id": id, "output": c} for id, c in given]
    if shape == "anthropic":
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": c} for id, c in given]
        return [{"role": "user", "content": blocks}]
    return [{"role": "tool", "tool_call_id": id, "content": c} for id, c in given]


def tool(shape: str, name: str, description: str, schema: Json) -> Json:
    about = {"name": name, "description": description}
    if shape == "anthropic":
        return {**about, "input_schema": schema}
    if shape == "responses":
        return {"type": "function", **about, "parameters": schema, "strict": False}
    return {"type": "function", "function": {**about, "parameters": schema}}


def items_of(request: Json) -> list[Json]:
    """A request's messages or items, with blocks and calls as items that follow their message."""
    found: list[Json] = []
    for item in request.get("messages") or request.get("input") or []:
        blocks = item["content"] if isinstance(item.get("content"), list) else []
        found += [item, *blocks, *(item.get("tool_calls") or [])]
    return found


def call_ids(messages: Sequence[Json]) -> list[str]:
    kinds = ("function", "tool_use", "function_call")
    found = items_of({"messages": messages})
    return [item.get("call_id") or item["id"] for item in found if item.get("type") in kinds]


def unmarked(value: Any) -> Any:
    """Without cache breakpoints, which move from one request to the next."""
    if isinstance(value, dict):
        marks = ("cache_control", "prompt_cache_breakpoint")
        return {key: unmarked(inner) for key, inner in value.items() if key not in marks}
    return [unmarked(inner) for inner in value] if isinstance(value, list) else value


def _counted(made: Json, provider_count: int) -> Json:
    counts = (provider_count, made["token_count"], made["budget"])
    assert counts[0] <= counts[1] <= counts[2], counts
    return made | {"provider_count": provider_count}


class Agent:
    """`fields` go with every call to `context`: format, budget, system, tools and so on."""

    def __init__(
        self, client: Client, path: str, api: Provider | StandIn | None = None, **fields: Any
    ) -> None:
        self.client = client
        self.path = path
        self.api = api or Provider()
        self.provider = self.api.provider if isinstance(self.api, StandIn) else self.api
        self.fields: Json = {"format": "openai", **fields}
        self.unsent: list[Json] = []
        self.usage: Json | None = None

    @property
    def format(self) -> str:
        return str(self.fields["format"])

    def store(self, *messages: Json, **fields: Any) -> list[str]:
        """Appends without asking for a request, and gives the ids."""
        body = {"append": [*self.unsent, *messages], **fields}
        self.unsent = []
        return list(self.client.post(f"{self.path}/messages", body).ok()["appended"])

    def context(self, *messages: Json, **fields: Any) -> Json:
        """The daemon's answer, whose request the provider takes and counts within the budget."""
        made, format = self._call(messages, fields), fields.get("format", self.format)
        if format == "text":
            return _counted(made, count_tokens(made["request"]["prompt"]))
        return _counted(made, self.provider.check(format, made["request"]))

    def ask(self, *messages: Json, reply: Reply | None = None, **fields: Any) -> Json:
        """One model call. Its reply and usage go to the daemon with the next."""
        made = self._call(messages, fields)
        if reply:
            self.provider.script(reply)
        self.unsent, self.usage = self.api.send(self.format, made["request"])
        return _counted(made, self.provider.bills[-1].input)

    def _call(self, messages: Sequence[Json], fields: Json) -> Json:
        body = {**self.fields, "append": [*self.unsent, *messages], "usage": self.usage, **fields}
        body = {key: value for key, value in body.items() if value is not None}
        made: Json = self.client.post(f"{self.path}/context", body).ok()
        if not body.get("dry_run"):
            self.unsent, self.usage = [], None
        return made
