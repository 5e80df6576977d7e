"""What a conversation looks like from outside, whatever the framework."""

import asyncio
import functools
import json
from base64 import b64encode
from collections import deque
from itertools import count
from threading import Thread
from typing import NamedTuple
from uuid import uuid4

from pydantic import StrictInt

TRANSIENT = (TimeoutError, ConnectionError)
CAREFUL_WORDS = "The service did not answer, so the action may or may not have taken effect."
"""What the model is told of those errors, wherever a framework lets the author choose."""
NEVER_RETRIED = ["credit"]
"""Its scenarios are about the model's own retry, so no contestant is made to add one."""
_numbers = count(1)


class Ask(NamedTuple):
    """One tool call, as the model makes it."""

    name: str
    text: str
    id: str


def ask(name, text=None, /, *, call_id=None, **args):
    return Ask(
        name, json.dumps(args) if text is None else text, f"call_{next(_numbers)}" if call_id is None else call_id
    )


class Chat:
    """
    `tools` are plain functions, or the framework's own objects.
    `best` switches on strict validation and the framework's retries; `gated` maps the tools for its own approval
    to a test of the arguments.
    `options` go to Callward's adapter. A `conversation` of None leaves the framework to its default.
    """

    can_pause = True
    Report = None
    """The framework's "tell the model" error."""

    def __init__(
        self, tools, guard=None, *, best=False, gated=(), conversation="", context=None, folder=None, **options
    ):
        self.guard, self.best, self.gated, self.options = guard, best, gated, options
        self.conversation, self.context, self.folder = (
            uuid4().hex if conversation == "" else conversation,
            context,
            folder,
        )
        self.script = deque()
        self.told = []
        """Each tool result that the model was given."""
        self.words, self.last_words = "Go on.", "That is all."
        self.shown = None
        """The final answer of the last run, as the user gets it."""
        self.error = None
        """What the last run raised."""
        self.waiting = []
        """The arguments of the calls that the run has paused to have approved."""
        self._given = [_with_strict_integers(tool) if best and is_function(tool) else tool for tool in tools]
        self.build(self._given)

    def say(self, *messages, words="Go on.", answer="That is all."):
        """The user speaks, and the model answers with these messages in turn: each is a call, or a list of calls."""
        self.words, self.last_words = words, answer
        self.script = deque([message] if isinstance(message, Ask) else message for message in messages)
        return self._attempt(self.start)

    def answer(self, approve):
        """Resumes a paused run. `approve` says yes or no to a call's arguments."""
        self._last_answer = functools.partial(self.resume, self.save(), approve)
        return self._attempt(self._last_answer)

    def answer_again(self):
        """The same answer to the same saved state: a double click, or a queue's second delivery."""
        return self._attempt(self._last_answer)

    def recover(self, *messages):
        """After a crash. With no checkpoint to resume from, the application can only put the request again."""
        return self.say(*messages)

    def start_over(self):
        """The same user opens a new conversation."""
        self.close()
        self.conversation = uuid4().hex
        self.build(self._given)

    def needs_approval(self, name, args):
        return name in self.gated and self.gated[name](args)

    def take_over(self, other):
        """As another worker, goes on with the run that `other` has paused."""
        self.script, self.words, self.last_words = other.script, other.words, other.last_words
        return self._attempt(functools.partial(self.resume, other.save(), lambda _: True))

    def has_stored(self, text):
        """Whether the text is in anything that was kept on disk, as it is or in base64."""
        kept = b"".join(path.read_bytes() for path in self.folder.iterdir() if path.is_file())
        # The middle of its base64 form, at each of the three alignments.
        encoded = [b64encode(b" " * shift + text.encode())[4:-4] for shift in range(3)]
        return any(form in kept for form in (text.encode(), *encoded))

    def close(self):
        pass

    def next_calls(self, results):
        """The scripted model."""
        self.told += results
        return self.script.popleft() if self.script else []

    def _attempt(self, run):
        before, self.error, self.waiting = len(self.told), None, []
        try:
            run()
        except Exception as error:
            self.error = error
        return self.told[before:]


def is_function(tool):
    return hasattr(tool, "__code__")


def wait(coroutine):
    """On one loop that keeps running between calls, as an application's does."""
    return asyncio.run_coroutine_threadsafe(coroutine, _loop()).result()


@functools.cache
def _loop():
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _with_strict_integers(function):
    strict = type(function)(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    strict.__doc__ = function.__doc__
    strict.__annotations__ = {
        name: StrictInt if hint is int else hint for name, hint in function.__annotations__.items()
    }
    return strict
