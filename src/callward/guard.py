"""The object that applications hold."""

import os
import weakref
from collections.abc import Callable
from random import SystemRandom
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from callward.contract.caller import Caller
from callward.contract.errors import ContractError, DecisionError
from callward.contract.keys import ContractKeys
from callward.contract.model import is_backed, is_glob
from callward.engine import procedure
from callward.engine.call import Call
from callward.engine.conversation.review import Review, review
from callward.engine.operations.reconcile import ContextFactory
from callward.engine.people.approved import Refresh
from callward.engine.request import Request, Source
from callward.engine.state import RETENTION
from callward.journal.location import open_store
from callward.outcome import providers
from callward.outcome.outcome import Outcome
from callward.runtime.clock import SystemClock
from callward.runtime.operator import Pending, Tenant
from callward.runtime.runtime import PendingHook, Runtime, SettledHook
from callward.runtime.webhook import Webhook

if TYPE_CHECKING:
    from callward.contract.file.reader import ContractFile

F = TypeVar("F", bound=Callable[..., Any])
Location = str | os.PathLike[str]


class Guard:
    """Stands between an agent and its tools. One guard serves any number of threads, tasks and callers."""

    # The package's own commands and `integration` read the private attributes. Applications never need to.
    _file: "ContractFile | None" = None
    _refresh: Refresh | None = None
    caller: Caller | None = None
    """Who calls through the command line and the stdio gateway, if the contract file says."""

    def __init__(
        self,
        name: str,
        *,
        journal: Location | None = None,
        retention: float = RETENTION,
        on_pending: PendingHook | None = None,
        on_settled: SettledHook | None = None,
        observe: bool = False,
        record: bool = False,
    ) -> None:
        """
        `name` scopes its operations. Closed ones are kept for `retention` seconds.

        `on_pending`, sync or async, is called in the background when an operation begins to wait for a person.
        `on_settled` is told, at least once, how each such wait ended.

        With `observe` it blocks nothing, and `outcome.would_have` says what enforcing would have done. With `record`
        it keeps each call's arguments, facts and reply for a week, so that `callward replay` can judge them again.
        """
        if not isinstance(name, str) or not name.strip():
            raise ContractError("A guard needs a name, such as Guard('shop'). It scopes the guard's operations.")
        if not retention > 0:
            raise ContractError("`retention` must be a number of seconds above 0.")
        if not (on_pending is None or callable(on_pending)):
            raise ContractError("`on_pending` must be a function that takes a callward.Pending.")
        if not (on_settled is None or callable(on_settled)):
            raise ContractError("`on_settled` must be a function that takes a callward.Settled.")
        if not (isinstance(observe, bool) and isinstance(record, bool)):
            raise ContractError("`observe` and `record` must be True or False.")
        self.name = name
        """Scopes the guard's operations in the journal."""
        runtime = self._assemble(journal, retention)
        runtime.engine.observes, runtime.records = observe, record
        if on_pending is not None:
            runtime.notify(on_pending)
        if on_settled is not None:
            runtime.announce(on_settled)
        self._attach(runtime)
        weakref.finalize(self, runtime.close_elsewhere).atexit = False

    def _assemble(self, journal: Location | None, retention: float) -> Runtime:
        return Runtime(self.name, open_store(journal), retention, SystemClock(), SystemRandom())

    def _attach(self, runtime: Runtime) -> None:
        self._runtime, self._engine, self._driver = runtime, runtime.engine, runtime.driver
        self._desk = runtime.desk()

    @classmethod
    def from_file(
        cls,
        path: Location,
        *,
        name: str | None = None,
        journal: Location | None = None,
        on_pending: PendingHook | None = None,
        on_settled: SettledHook | None = None,
        observe: bool | None = None,
        record: bool | None = None,
    ) -> Self:
        """A file with no name takes `name`, or else its own path. The other options override the file's."""
        from callward.contract.file.links import require_fixed
        from callward.contract.file.reader import read_contract_file

        file = read_contract_file(path)
        if not (name := file.name or name):
            require_fixed(path, name := os.path.realpath(path))
        guard = cls(
            name,
            journal=journal or file.journal,
            retention=file.retention or RETENTION,
            on_pending=on_pending or _listener(file, "on_pending"),
            on_settled=on_settled or _listener(file, "on_settled"),
            observe=file.observe if observe is None else observe,
            record=file.record if record is None else record,
        )
        guard._file, guard.caller, guard._refresh = file, file.caller, file.refresh
        guard._engine.secrets |= frozenset(file.secrets)
        for tool in sorted(file.tools, key=is_glob, reverse=True):  # an entry may use a glob's facts
            try:
                guard._runtime.registry.add(tool, file.tools[tool])
            except ContractError as error:
                raise file.locate(tool, error) from None
        for tool in file.tools if all(map(is_backed, file.tools.values())) else ():
            try:
                guard._runtime.registry.require_sources(guard._engine.tools[tool].contract)
            except ContractError as error:
                raise file.locate(tool, error) from None
        return guard

    # Tools

    def tool(self, name: str | None = None, **contract: Unpack[ContractKeys]) -> Callable[[F], F]:
        """Registers the function and returns it unchanged: calling it directly is not guarded."""
        if callable(name):
            raise ContractError("Say what the tool does: @guard.tool(effect='read'), 'idempotent' or 'write'.")

        def register(function: F) -> F:
            self._runtime.registry.add(name or function.__name__, {**contract, "python": function})
            return function

        return register

    def add(self, name: str, **contract: Unpack[ContractKeys]) -> None:
        """A tool backed by `http` or `python`. With neither, a contract for the tools that match the name or glob."""
        self._runtime.registry.add(name, contract)

    def tools(self, shape: providers.Shape) -> list[dict[str, Any]]:
        """The tools that the model may call, as that provider's API wants them. `ValueError` names one it rejects."""
        from callward.checks.schema.portable import portable

        offered = [tool for tool in self._engine.tools.copy().values() if tool.backend and not tool.contract.internal]
        tools = ((one.contract.name, one.description, one.input_schema) for one in offered)
        return providers.tool_list(tools, shape, portable)

    # Calls

    def hear(self, text: str, caller: Caller) -> None:
        """Says what the user wrote, and begins a new turn. The journal keeps only keyed hashes of the words."""
        self._driver.run(self._runtime.hear(text, caller))

    async def ahear(self, text: str, caller: Caller) -> None:
        """`hear`, for async code."""
        await self._driver.arun(self._runtime.hear(text, caller))

    def check(self, tool: str, arguments: Source, caller: Caller, *, context: Any = None) -> Outcome:
        """A draft or a refusal. Nothing is sent to the tool, and nothing is written to the journal."""
        self._runtime.registry.require_facts(tool)
        return self._driver.run(procedure.check(self._engine, Call(Request(tool, arguments, caller, None, context))))

    async def acheck(self, tool: str, arguments: Source, caller: Caller, *, context: Any = None) -> Outcome:
        """As `check`, from async code."""
        self._runtime.registry.require_facts(tool)
        return await self._driver.arun(
            procedure.check(self._engine, Call(Request(tool, arguments, caller, None, context)))
        )

    def call(
        self,
        tool: str,
        arguments: Source,
        caller: Caller,
        *,
        call_id: str | None = None,
        context: Any = None,
        internal: bool = False,
    ) -> Outcome:
        """
        `arguments` is the model's raw text, or a mapping. Whatever a model or a tool does is an outcome.

        `internal` lets it reach internal tools too. Set it only where your own code chose the tool.
        """
        if (registry := self._runtime.registry).unproven:
            registry.require_runnable(tool, internal)
        return self._runtime.call(Call(Request(tool, arguments, caller, call_id, context, internal)))

    async def acall(
        self,
        tool: str,
        arguments: Source,
        caller: Caller,
        *,
        call_id: str | None = None,
        context: Any = None,
        internal: bool = False,
    ) -> Outcome:
        """As `call`, from async code."""
        if (registry := self._runtime.registry).unproven:
            registry.require_runnable(tool, internal)
        return await self._runtime.acall(Call(Request(tool, arguments, caller, call_id, context, internal)))

    def respond(self, tool_call: Any, caller: Caller, *, context: Any = None) -> tuple[dict[str, Any], Outcome]:
        """Runs a tool call in any provider's shape, and gives the message to send back, with the outcome."""
        asked = providers.read_tool_call(tool_call)
        outcome = self.call(asked.name, asked.arguments, caller, call_id=asked.call_id, context=context)
        return providers.result_message(asked, outcome), outcome

    async def arespond(self, tool_call: Any, caller: Caller, *, context: Any = None) -> tuple[dict[str, Any], Outcome]:
        """As `respond`, from async code."""
        asked = providers.read_tool_call(tool_call)
        outcome = await self.acall(asked.name, asked.arguments, caller, call_id=asked.call_id, context=context)
        return providers.result_message(asked, outcome), outcome

    def review(self, text: str, caller: Caller) -> Review:
        """Holds the model's answer against what the conversation's writes really did. Show the user its `text`."""
        return self._driver.run(review(self._engine, text, caller))

    async def areview(self, text: str, caller: Caller) -> Review:
        """`review`, for async code."""
        return await self._driver.arun(review(self._engine, text, caller))

    # A person's decisions. Each raises DecisionError, and changes nothing, if it comes twice or too late.
    # With `tenant`, other tenants' operations do not exist.

    def pending(self, *, tenant: Tenant = ..., limit: int | None = None, after: str = "") -> list[Pending]:
        """Approvals and unknown outcomes that wait for a person, oldest first. `after` is the last page's last id."""
        return self._desk.pending(tenant, limit, after)

    def approve(self, operation_id: str, *, by: str | Caller, note: str | None = None, tenant: Tenant = ...) -> None:
        """Lets the call run once: as the agent's next identical call, or by `run_approved`. It runs nothing itself."""
        self._desk.approve(operation_id, by=by, note=note, tenant=tenant)

    def deny(self, operation_id: str, *, by: str | Caller, note: str | None = None, tenant: Tenant = ...) -> None:
        """Refuses a call that awaits approval. The agent's next identical call is told so, with the `note`."""
        self._desk.deny(operation_id, by=by, note=note, tenant=tenant)

    def resolve(
        self, operation_id: str, *, applied: bool, by: str | Caller, note: str | None = None, tenant: Tenant = ...
    ) -> None:
        """Settles an unknown outcome, after a look at the receiver's own record."""
        self._desk.resolve(operation_id, applied=applied, by=by, note=note, tenant=tenant)

    def release(self, operation_id: str, *, by: str | Caller, note: str | None = None, tenant: Tenant = ...) -> None:
        """Frees a done operation's business key."""
        self._desk.release(operation_id, by=by, note=note, tenant=tenant)

    def reopen(self, operation_id: str, *, by: str | Caller, note: str | None = None, tenant: Tenant = ...) -> None:
        """Takes back a denial, or an approval that has not been used. The call awaits approval again."""
        self._desk.reopen(operation_id, by=by, note=note, tenant=tenant)

    def freeze(self, tool: str, *, by: str | Caller, note: str | None = None, tenant: Tenant = ...) -> None:
        """Stops the writes of a tool or a glob on every worker, resends included: for one tenant, or for all."""
        self._desk.freeze(tool, by=by, note=note, tenant=tenant)

    def unfreeze(self, tool: str, *, by: str | Caller, note: str | None = None, tenant: Tenant = ...) -> None:
        """Ends the freeze that was made with the same `tool` and `tenant`."""
        if not self._desk.freeze(tool, frozen=False, by=by, note=note, tenant=tenant):
            raise DecisionError(f"There is no such freeze of {tool!r}. Nothing was changed.")

    def run_approved(self, *, refresh: Refresh | None = None, context: ContextFactory | None = None) -> list[Outcome]:
        """
        Runs the approved calls whose contracts say `on_approval: run`, and checks each again first.

        `refresh` gives a caller's current attributes, in place of the stored ones. `context` makes `operation.context`.
        """
        return self._driver.run(self._runtime.run_approved(refresh or self._refresh, context))

    async def arun_approved(
        self, *, refresh: Refresh | None = None, context: ContextFactory | None = None
    ) -> list[Outcome]:
        """As `run_approved`, from async code."""
        return await self._driver.arun(self._runtime.run_approved(refresh or self._refresh, context))

    def reconcile(self, context: ContextFactory | None = None) -> list[Outcome]:
        """Asks the status of each write in doubt, and never resends. `context` makes `operation.context`."""
        return self._driver.run(self._runtime.reconcile(context))

    async def areconcile(self, context: ContextFactory | None = None) -> list[Outcome]:
        """For status checks that share the clients of the caller's event loop."""
        return await self._driver.arun(self._runtime.reconcile(context))

    def close(self) -> None:
        """Waits a little for its hooks, writes out the last diagnostics, and closes connections."""
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listener(file: "ContractFile", key: str) -> Callable[..., object] | None:
    listener = file.listeners.get(key)
    try:
        return listener if listener is None or callable(listener) else Webhook(**listener)
    except ContractError as error:
        raise file.locate_setting(key, error) from None
