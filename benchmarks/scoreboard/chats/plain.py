"""A hand-written agent loop, for libraries that make a function retry but know nothing of agents."""

import json
import sqlite3

import tenacity
from pydantic import ValidationError, validate_call

from benchmarks.scoreboard.chats.chat import NEVER_RETRIED, TRANSIENT, Chat


class TenacityChat(Chat):
    """An exception ends the run. There is no approval to replay."""

    can_pause = False
    turn = 0

    def build(self, tools):
        retrying = tenacity.retry(
            retry=tenacity.retry_if_exception_type(TRANSIENT),
            stop=tenacity.stop_after_attempt(3),
            wait=tenacity.wait_exponential(0.01),
            reraise=True,
        )
        self.tools = {tool.__name__: retrying(_validated(tool)) for tool in tools}
        self.tools |= {tool.__name__: _validated(tool) for tool in tools if tool.__name__ in NEVER_RETRIED}

    def start(self):
        self.turn, results = self.turn + 1, []
        while calls := self.next_calls(results):
            results = [self.call(call) for call in calls]

    def call(self, call):
        return json.dumps(self.tools[call.name](**json.loads(call.text)))


class DBOSChat(TenacityChat):
    """Each call is a workflow, named by its turn and id, whose step is the tool."""

    can_pause = True

    def build(self, tools):
        from dbos import DBOS

        database = self.folder / "dbos.sqlite"
        sqlite3.connect(database).execute("PRAGMA journal_mode = WAL").connection.close()
        DBOS(
            config={
                "name": "shop",
                "system_database_url": f"sqlite:///{database}",
                "log_level": "CRITICAL",
                "enable_otlp": False,
                "application_version": "1",
            }
        )
        retrying = {
            "interval_seconds": 0.01,
            "should_retry": lambda error: isinstance(error, TRANSIENT),
        }
        steps = {}
        for tool in tools:
            step = DBOS.step(name=tool.__name__, retries_allowed=tool.__name__ not in NEVER_RETRIED, **retrying)
            steps[tool.__name__] = step(_validated(tool))

        @DBOS.workflow(name="call")
        def workflow(name, args):
            if self.needs_approval(name, args) and not DBOS.recv("approval"):
                return {"declined": True}
            return steps[name](**args)

        self.dbos, self.workflow, self.asked = DBOS, workflow, []
        DBOS.launch()

    def call(self, call):
        from dbos import SetWorkflowID

        with SetWorkflowID(f"{self.conversation}/{self.turn}/{call.id}"):
            self.handle = self.dbos.start_workflow(self.workflow, call.name, json.loads(call.text))
        if self.needs_approval(call.name, json.loads(call.text)):
            self.asked.append(self.handle)
            self.waiting.append(json.loads(call.text))
            return ""
        return json.dumps(self.handle.get_result())

    def start_over(self):
        self.conversation += " again"

    def save(self):
        return self.handle, self.waiting[0]

    def resume(self, saved, approve):
        handle, args = saved
        self.dbos.send(handle.workflow_id, approve(args), "approval")
        self.told.append(json.dumps(handle.get_result()))

    def close(self):
        for handle in self.asked:
            if handle.get_status().status == "PENDING":
                self.dbos.send(handle.workflow_id, False, "approval")
                handle.get_result()
        self.dbos.destroy(destroy_registry=True)


def _validated(tool):
    """Strict validation by pydantic, whose complaint goes back to the model."""
    checked = validate_call(tool)

    def call(**args):
        try:
            return checked(**args)
        except ValidationError as error:
            return {"error": str(error)}

    return call
