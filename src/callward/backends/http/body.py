"""Takes in a response's body, within limits, before a redirect or an `Auth` can ask for all of it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing

from httpx2 import AsyncByteStream, RequestError, Response, SyncByteStream

from callward.backends.error_replies import MAX_ERROR_BODY
from callward.backends.http.reply import MAX_REPLY_BYTES


class _Held(SyncByteStream, AsyncByteStream):
    """Stands in for a response's stream. It gives what came, decompressed, and then breaks where that one broke."""

    def __init__(self, response: Response) -> None:
        self.source = copy_of(response)
        self.error: RequestError | None = None
        self._chunks: list[bytes] = []
        self._room = MAX_REPLY_BYTES if response.is_success else MAX_ERROR_BODY
        if response.request.method == "HEAD":
            response.headers.pop("content-length", None)  # of the body that GET would have
        self.wanted = not response.is_success or int(response.headers.get("content-length", 0)) <= MAX_REPLY_BYTES
        response.headers.pop("content-encoding", None)
        response.stream = self

    def add(self, chunk: bytes) -> bool:
        """False once it holds more than the limit. httpx2 decompresses at most 1 MiB at a time."""
        self._chunks.append(chunk)
        self._room -= len(chunk)
        return self._room >= 0

    def __iter__(self) -> Iterator[bytes]:
        yield from self._chunks
        if self.error and self.source.is_success:  # any other status stands, whatever became of its explanation
            raise self.error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


def hold(response: Response) -> Response:
    """Gives a copy, which can be read whatever the client does with the response."""
    held = _Held(response)
    try:
        for chunk in held.source.iter_bytes() if held.wanted else ():
            if not held.add(chunk):
                break
    except RequestError as error:
        held.error = error
    finally:
        held.source.close()
    return copy_of(response)


async def ahold(response: Response) -> Response:
    held = _Held(response)
    try:
        async with aclosing(held.source.aiter_bytes()) as chunks:
            while held.wanted and (chunk := await anext(chunks, None)) is not None:
                held.wanted = held.add(chunk)
    except RequestError as error:
        held.error = error
    finally:
        await held.source.aclose()
    return copy_of(response)


def copy_of(response: Response) -> Response:
    """A held response can be read any number of times, once through each copy."""
    return Response(response.status_code, headers=response.headers, stream=response.stream, request=response.request)
