"""Memory for the OpenAI Agents SDK.

session = ContextdSession(client.thread("acme", "ann", "main"))
await Runner.run(agent, question, session=session, run_config=session.run_config())
"""

import dataclasses
from typing import Any, Unpack

from agents import (
    Agent,
    FunctionTool,
    RunConfig,
    RunContextWrapper,
    SessionSettings,
    TResponseInputItem,
    handoff,
)
from agents.run import CallModelData, ModelInputData

from .aio import AsyncThread
from .client import Thread
from .errors import NotFound
from .types import Context, Json, PromptOptions


def _function(name: str, description: str, parameters: Json) -> Json:
    return {"type": "function", "name": name, "description": description, "parameters": parameters}


async def _tools(call: CallModelData[Any]) -> list[Json]:
    """The SDK sends the tools itself. The daemon needs them to count them."""
    tools = await call.agent.get_all_tools(RunContextWrapper(call.context))
    handoffs = [handoff(to) if isinstance(to, Agent) else to for to in call.agent.handoffs]
    return [
        _function(tool.name, tool.description, tool.params_json_schema)
        for tool in tools
        if isinstance(tool, FunctionTool)
    ] + [_function(to.tool_name, to.tool_description, to.input_json_schema) for to in handoffs]


class ContextdSession:
    """A Session that keeps the run's items in one thread. `last_context` has the latest trace."""

    session_settings: SessionSettings | None = None

    def __init__(self, thread: Thread | AsyncThread, **options: Unpack[PromptOptions]) -> None:
        self.thread = AsyncThread(thread) if isinstance(thread, Thread) else thread
        self.session_id = self.thread.blocking.name
        self.options = options
        self.last_context: Context | None = None
        # A streamed run builds its first model call before it adds its input, and others after.
        # Whichever comes first stores the input.
        self._unstored_input: list[TResponseInputItem] = []
        self._input_is_stored = False

    def run_config(self, base: RunConfig | None = None) -> RunConfig:
        """Has the daemon build each model call. Without it the SDK sends the whole history."""
        base = base or RunConfig()
        if base.call_model_input_filter or base.session_input_callback:
            raise ValueError("contextd sets call_model_input_filter and session_input_callback")
        return dataclasses.replace(
            base,
            session_input_callback=self._begin_run,
            call_model_input_filter=self._assemble,
            session_settings=SessionSettings(limit=0),
        )

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if items and not self._input_is_stored:
            await self.thread.append(items)
        self._unstored_input, self._input_is_stored = [], False

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit == 0:
            return []
        return [envelope["message"] for envelope in (await self._held())[-(limit or 0) :]]

    async def pop_item(self) -> TResponseInputItem | None:
        if not (held := await self._held()):
            return None
        await self.thread.erase_message(held[-1]["id"])
        return held[-1]["message"]

    async def clear_session(self) -> None:
        if await self._held():
            await self.thread.erase()

    async def _held(self) -> list[Json]:
        try:
            return await self.thread.messages()
        except NotFound:
            return []

    def _begin_run(
        self, history: list[TResponseInputItem], new: list[TResponseInputItem]
    ) -> list[TResponseInputItem]:
        self._unstored_input, self._input_is_stored = new, False
        return new

    async def _assemble(self, call: CallModelData[Any]) -> ModelInputData:
        new, self._unstored_input = self._unstored_input, []
        self.last_context = await self.thread.context(
            new,
            system=call.model_data.instructions,
            tools=await _tools(call),
            format="responses",
            **self.options,
        )
        self._input_is_stored = bool(new)
        return ModelInputData(input=self.last_context["request"]["input"], instructions=None)
