"""Memory for LangChain's agents, which are LangGraph graphs.

agent = create_agent(model, tools, middleware=[ContextdMiddleware(thread)])
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, NotRequired, Unpack

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    SystemMessage,
    convert_to_messages,
    convert_to_openai_messages,
)
from langchain_core.messages.tool import default_tool_parser
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.runtime import Runtime
from langgraph.types import Command

from .aio import AsyncThread
from .client import Thread
from .types import Json, PromptOptions

AnyThread = Thread | AsyncThread

# Marks a run's last message. It goes where the agent's state does not: to a parent graph, or to a
# caller who passes the whole conversation back.
_STORED = "contextd_stored"


class _State(AgentState[Any]):
    # The id of the last message stored. A checkpointer keeps those before it, and to send them
    # again would bring back what has been erased.
    contextd_stored: NotRequired[Annotated[str, PrivateStateAttr]]


def _anthropic_reply(message: AIMessage) -> Json:
    """Keeps signed thinking, which has no place in OpenAI's shape."""
    blocks = [
        {key: value for key, value in block.items() if key != "index"}
        for block in message.content
        if isinstance(block, dict) and block["type"] != "tool_use"
    ]
    calls = [
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
        for call in message.tool_calls
    ]
    return {"role": "assistant", "content": blocks + calls}


def _outgoing(message: AnyMessage) -> Json:
    if isinstance(message, AIMessage) and isinstance(message.content, list):
        if message.response_metadata.get("model_provider") == "anthropic":
            return _anthropic_reply(message)
        message = message.model_copy(update={"content": str(message.text)})
    return convert_to_openai_messages(message)


def _incoming(message: Json) -> Any:
    """LangChain's own conversion would raise on arguments that are not JSON."""
    if "tool_calls" not in message:
        return convert_to_messages([message])[0]
    calls, invalid = default_tool_parser(message["tool_calls"])
    return AIMessage(message.get("content") or "", tool_calls=calls, invalid_tool_calls=invalid)


def _unstored(state: Mapping[str, Any]) -> Json:
    """The arguments that bring the thread up to date."""
    messages = state["messages"]
    for index, message in reversed(list(enumerate(messages))):
        if message.id == state.get("contextd_stored") or message.response_metadata.get(_STORED):
            messages = messages[index + 1 :]
            break
    usage = getattr(messages[0], "usage_metadata", None) if messages else None
    return {
        "append": [{"id": message.id, "message": _outgoing(message)} for message in messages],
        "usage": usage["input_tokens"] if usage else None,
    }


def _stored(state: Mapping[str, Any]) -> Json:
    return {"contextd_stored": state["messages"][-1].id} if state["messages"] else {}


class ContextdMiddleware(AgentMiddleware[Any, Any]):
    """Stores the agent's messages, and has the daemon build each model call.

    `thread` is one thread, or a function that picks it from the run's Runtime.
    """

    state_schema = _State

    def __init__(
        self,
        thread: AnyThread | Callable[[Runtime[Any]], AnyThread],
        **options: Unpack[PromptOptions],
    ) -> None:
        self._pick_thread = thread if callable(thread) else lambda _: thread
        self.options = options

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        response = handler(self._assemble(request))
        return ExtendedModelResponse(response, Command(update=_stored(request.state)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        response = await handler(await asyncio.to_thread(self._assemble, request))
        return ExtendedModelResponse(response, Command(update=_stored(request.state)))

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> Json:
        new = _unstored(state)
        if new["append"]:
            self._thread(runtime).append(new["append"], usage=new["usage"])
            state["messages"][-1].response_metadata[_STORED] = True
        return _stored(state)

    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> Json:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _thread(self, runtime: Runtime[Any]) -> Thread:
        thread = self._pick_thread(runtime)
        return thread.blocking if isinstance(thread, AsyncThread) else thread

    def _assemble(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        is_anthropic = getattr(request.model, "_llm_type", "").startswith("anthropic")
        # LangChain sends the tools itself. The daemon needs them to count them.
        tools = [convert_to_openai_tool(tool) for tool in request.tools]
        built = self._thread(request.runtime).context(
            system=request.system_prompt,
            tools=[tool for tool in tools if "function" in tool],
            format="anthropic" if is_anthropic else "openai",
            **_unstored(request.state),
            **self.options,
        )["request"]
        if not is_anthropic:
            messages = [_incoming(message) for message in built["messages"]]
            return request.override(system_message=None, messages=messages)
        kinds = {"user": HumanMessage, "assistant": AIMessage}
        return request.override(
            system_message=SystemMessage(built["system"]) if built.get("system") else None,
            messages=[kinds[message["role"]](message["content"]) for message in built["messages"]],
        )
