"""Adds a review's note to the model's own response, so that the output, the stream and the history all have it."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai._output import TextOutputProcessor
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models import Model, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from callward.adapters.frameworks import require

NoteFor = Callable[[str], Awaitable[str]]
_REVIEWED = "callward/reviewed"

require(RunContext, "_output_submitter")
require(StreamedResponse, "_get_event_iterator")


def output_schema(ctx: RunContext[Any]) -> Any:
    """A run's own output types are not public. None if they cannot be read."""
    try:
        return ctx._output_submitter.deps().output_schema  # type: ignore[union-attr]
    except AttributeError:
        return None


def answers_in_text(ctx: RunContext[Any]) -> bool:
    """Whether the model's text is the run's output as it is, and is not parsed or handed to a function."""
    return type(getattr(output_schema(ctx), "text_processor", None)) is TextOutputProcessor


async def with_note(response: ModelResponse, note_for: NoteFor) -> ModelResponse:
    if (response.metadata or {}).get(_REVIEWED) or not (note := await _note(response, note_for)):
        return response
    *rest, last = response.parts
    parts = [replace(last, content=last.content + note)] if isinstance(last, TextPart) else [last, TextPart(note)]
    return replace(response, parts=[*rest, *parts])


class NotingModel(WrapperModel):
    """For one streamed request. A capability's own stream hook would change neither the output nor the history."""

    def __init__(self, model: Model, note_for: NoteFor) -> None:
        super().__init__(model)
        self._note_for = note_for

    @asynccontextmanager
    async def request_stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamedResponse]:
        async with self.wrapped.request_stream(*args, **kwargs) as stream:
            own_events = stream._get_event_iterator

            async def events() -> AsyncIterator[Any]:
                async for event in own_events():
                    yield event
                note = await _note(stream.get(), self._note_for)
                stream.metadata = {**(stream.metadata or {}), _REVIEWED: True}
                if note:
                    for event in stream._parts_manager.handle_text_delta(vendor_part_id=None, content=note):
                        yield event

            vars(stream)["_get_event_iterator"] = events
            yield stream


async def _note(response: ModelResponse, note_for: NoteFor) -> str:
    is_final = response.text and not response.tool_calls and response.state != "suspended"
    return await note_for(response.text or "") if is_final else ""
