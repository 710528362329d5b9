"""A Provider on loopback, and the real SDKs pointed at it."""

import functools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any, Self

from .provider import Answer, Provider
from .shape import Json, Refusal, require

if TYPE_CHECKING:
    from anthropic import Anthropic
    from openai import OpenAI

API_KEY = "stand-in"


def _error(message: str) -> Json:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "StandIn"

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(self.path.partition("?")[0], request)
        body, content_type = json.dumps(answer).encode(), "application/json"
        if status == 200 and request.get("stream"):
            event = {"type": "response.completed", "sequence_number": 0, "response": answer}
            body, content_type = f"data: {json.dumps(event)}\n\n".encode(), "text/event-stream"
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Tests read `requests` and `refusals` instead."""


class StandIn(ThreadingHTTPServer):
    """Serves inside a `with` block. A Refusal reaches the SDK as its BadRequestError."""

    def __init__(self, provider: Provider | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider = provider or Provider()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []
        self.refusals: list[str] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    @property
    def environment(self) -> dict[str, str]:
        """Points SDK clients that others make at the stand-in."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": API_KEY,
        }

    # Each SDK takes a second to import, which those who need only a Provider are spared.
    @functools.cached_property
    def openai(self) -> "OpenAI":
        from openai import OpenAI

        return OpenAI(base_url=f"{self.url}/v1", api_key=API_KEY, max_retries=0)

    @functools.cached_property
    def anthropic(self) -> "Anthropic":
        from anthropic import Anthropic

        return Anthropic(base_url=self.url, api_key=API_KEY, max_retries=0)

    def send(self, format: str, request: Json) -> Answer:
        """Passes `request` to its SDK unchanged, and returns the reply as the SDK dumps it."""
        reply: Any
        if format == "anthropic":
            reply = self.anthropic.messages.create(model="stand-in", max_tokens=1024, **request)
        elif format == "responses":
            reply = self.openai.responses.create(model="stand-in", **request)
        else:
            reply = self.openai.chat.completions.create(model="stand-in", **request)
        response = reply.model_dump()
        return Answer(self.provider.apis[format].messages(response), response["usage"])

    def answer(self, path: str, request: Json) -> tuple[int, Json]:
        formats = {api.path: name for name, api in self.provider.apis.items()}
        if path not in formats:
            return 404, _error(f"no such route: {path}")
        with self._lock:
            self.requests.append(request)
            try:
                require("model" in request, "model", "field required")
                streams = formats[path] == "responses"
                require(streams or not request.get("stream"), "stream", "not in the stand-in")
                return 200, self.provider.respond(formats[path], request)
            except Refusal as refusal:
                self.refusals.append(str(refusal))
                return 400, _error(str(refusal))
