"""A tool that is a Python function."""

from collections.abc import Callable
from functools import partial
from typing import Any

from callward.backends.function.arguments import Arguments
from callward.backends.function.json_types import plain_schema
from callward.backends.function.returned import fault_in
from callward.backends.function.signature import Signature
from callward.backends.running.timeouts import JSON_TYPES, arun, run
from callward.contract.caller import Caller
from callward.contract.model import Schema
from callward.engine.send.backend import Fault, Reply, Result, Send
from callward.outcome.plain import to_plain
from callward.outcome.terms import Problem, Reason

# A reply that passed only one of these could not honestly be called verified.
_SAYS_NOTHING = [plain_schema(hint) for hint in (Any, None, dict, list, dict | None, list | None)]


class FunctionBackend:
    def __init__(
        self, function: Callable[..., Any], input_schema: Schema | None = None, output_schema: Schema | None = None
    ) -> None:
        signature = Signature(function)
        arguments = Arguments(signature, input_schema)
        self._function = function
        self._is_async = signature.is_async
        self._bind = arguments.bind if arguments.need_binding else None
        self._injected = tuple((name, kind is Caller) for name, kind in signature.injected.items())
        self._positional = signature.positional
        self._arguments = arguments
        self._to_plain: Callable[[Any], Any] = to_plain
        if output_schema is None:
            derived = plain_schema(signature.returns, reply=True)
            if derived is None:
                from callward.backends.function.typed import reply_form

                derived, self._to_plain = reply_form(signature.returns)
            output_schema = None if derived in _SAYS_NOTHING else derived

        self.description = signature.description
        self.input_schema: Schema = arguments.schema
        self.output_schema = output_schema
        self.secret_arguments = arguments.secret
        self.precheck: Callable[[dict[str, Any]], tuple[Problem, ...]] | None = None
        """Finds what the function's own types refuse in arguments that passed the schema."""
        if arguments.can_reject:
            self.precheck = self._problems

    def send(self, attempt: Send) -> Result:
        call = self._call(attempt)
        if call is None:
            return Fault("unsent", Reason.INVALID)
        late = attempt.late and partial(self._late, attempt.late)
        return self._as_data(run(call, self._is_async, attempt.timeout, late))

    async def asend(self, attempt: Send) -> Result:
        call = self._call(attempt)
        if call is None:
            return Fault("unsent", Reason.INVALID)
        late = attempt.late and partial(self._late, attempt.late)
        return self._as_data(await arun(call, self._is_async, attempt.timeout, late))

    def _problems(self, args: dict[str, Any]) -> tuple[Problem, ...]:
        bound = self._arguments.bind(args)
        return bound if isinstance(bound, tuple) else ()

    def _call(self, attempt: Send) -> Callable[[], Any] | None:
        named = attempt.args
        if self._bind:
            bound = self._bind(named)
            if isinstance(bound, tuple):
                return None
            named = bound
        if not (self._injected or self._positional):
            return partial(self._function, **named)
        named = named.copy()
        for name, is_caller in self._injected:
            named[name] = attempt.caller if is_caller else attempt.operation
        leading = list(map(named.pop, self._positional, self._positional.values())) if self._positional else ()
        return partial(self._function, *leading, **named)

    def _as_data(self, result: Result) -> Result:
        if type(result) is Reply:
            if type(result.value) not in JSON_TYPES and (fault := fault_in(result.value)):
                return fault
            try:
                result.value = result.data = self._to_plain(result.value)
            except ValueError as error:
                return Fault("lost", Reason.BAD_REPLY, text=str(error))
        return result

    def _late(self, record: Callable[[Result], None], result: Result) -> None:
        record(self._as_data(result))
