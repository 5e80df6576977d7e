"""
Processes make overlapping writes and are killed at random. The receiver's own record judges what they were told.

Each action is handed to two callers at once, and again whenever a caller dies without a verdict.
"""

import json
import os
import random
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from pathlib import Path

from callward import NEVER, Caller, Guard, Operation, ToolError
from callward.journal.location import open_store

TOOLS = ("plain", "with_status", "with_key", "with_window")
SCHEMA = {"type": "object", "properties": {"action": {"type": "integer"}}, "required": ["action"]}
THREADS = 4


class Receiver:
    """It deduplicates only where the contract says so, and keeps its word when it says "never"."""

    def __init__(self):
        self.effects = defaultdict(list)
        self._applied, self._barred, self._lock = {}, set(), threading.Lock()

    def apply(self, action, operation, ticket, deduplicates):
        time.sleep(random.uniform(0, 0.002))
        with self._lock:
            if operation in self._barred or action % 23 == 0:
                return None
            if not (deduplicates and operation in self._applied):
                self.effects[action].append((operation, ticket))
                self._applied[operation] = action
        time.sleep(random.uniform(0, 0.002))
        return {"action": action}

    def status(self, operation):
        with self._lock:
            if operation in self._applied:
                return {"action": self._applied[operation]}
            self._barred.add(operation)
            return None


class Trial(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128

    def __init__(self, actions):
        super().__init__(("127.0.0.1", 0), _Line)
        self.receiver, self.verdicts = Receiver(), []
        self.waiting = deque((action, copy) for action in range(actions) for copy in range(2))
        self.total, self.busy = len(self.waiting), Counter()
        self.lock = threading.Lock()


class _Line(socketserver.StreamRequestHandler):
    def handle(self):
        trial, job, process = self.server, None, None
        with suppress(OSError, ValueError):
            for line in self.rfile:
                verb, *values = json.loads(line)
                if verb == "next":
                    with trial.lock:
                        process, verdict = values
                        if job:
                            trial.verdicts.append(verdict)
                        trial.busy[process] -= bool(job)
                        answer = job = trial.waiting.popleft() if trial.waiting else None
                        trial.busy[process] += bool(job)
                else:
                    answer = getattr(trial.receiver, verb)(*values)
                self.wfile.write(json.dumps(answer).encode() + b"\n")
        if job:
            trial.waiting.appendleft(job)


def work(journal, port, name, tenant_of=lambda action: None, **terms):
    def apply(action, operation: Operation):
        ask, ticket = operation.context
        if result := ask("apply", action, operation.id, ticket, TOOLS[action % 4] == "with_window"):
            return result
        raise ToolError("Declined.", "business_rule")

    def status(operation: Operation):
        return operation.context[0]("status", operation.id) or NEVER

    guard = Guard("kills", journal=journal)
    contracts = ({}, {"status": status}, {"key": ["action"]}, {"idempotency_window": 3600})
    for tool, contract in zip(TOOLS, contracts, strict=True):
        guard.add(tool, effect="write", python=apply, input_schema=SCHEMA, timeout=None, **contract, **terms)

    def serve():
        line = socket.create_connection(("127.0.0.1", int(port))).makefile("rwb")

        def ask(*message):
            line.write(json.dumps(message).encode() + b"\n")
            line.flush()
            return json.loads(line.readline())

        verdict = None
        while True:
            while not (job := ask("next", name, verdict)):
                time.sleep(0.05)
            (action, copy), ticket = job, random.getrandbits(64)
            tool = TOOLS[action % 4]
            # A key must hold across callers. Elsewhere the copy comes under the same call id, or under a new one.
            user = f"u-{copy if tool == 'with_key' else action % 7}"
            caller = Caller(user, tenant=tenant_of(action), conversation=f"c-{action % 5}")
            call_id = f"call-{action}-{copy if action % 3 == 0 else 0}"
            said = guard.call(tool, {"action": action}, caller, call_id=call_id, context=(ask, ticket))
            verdict = [action, ticket, said.status, said.reason, said.operation_id, said.value]

    # A call that raises must fail the trial, and not pass for one more death.
    threading.excepthook = lambda failure: (threading.__excepthook__(failure), os._exit(1))
    for _ in range(THREADS):
        threading.Thread(target=serve).start()


def false_verdicts(verdicts, effects):
    for verdict in verdicts:
        action, ticket, status, reason, operation, value = verdict
        operations, tickets = zip(*effects[action], strict=True) if effects.get(action) else ((), ())
        if status == "done":
            true = operation in operations and value == {"action": action}
        elif status == "unknown":
            true = True
        else:
            true = ticket not in tickets and operation not in operations and (reason != "duplicate" or operations)
        if not true:
            yield verdict


def unrecorded(journal, effects):
    """Effects that the journal knows nothing of, or has down as not applied."""
    store = open_store(journal)
    states = dict(store.query("SELECT id, state FROM callward_operations"))
    store.close()
    applied = (operation for own in effects.values() for operation, _ in own)
    return [operation for operation in applied if states.get(operation) not in ("done", "unknown", "running")]


def trial(journal, *, processes, actions, kills, meanwhile=None, worker_module="benchmarks.kills", judge=None):
    """`meanwhile` is called once, halfway. `judge` adds to the report, from the receiver's effects."""
    started, killed, names = time.monotonic(), 0, iter(range(10**9))
    with Trial(actions) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def start():
            name = str(next(names))
            command = [sys.executable, "-m", worker_module, str(journal), str(server.server_address[1]), name]
            workers[name] = subprocess.Popen(command, cwd=Path(__file__).parent.parent)

        workers = {}
        try:
            for _ in range(processes):
                start()
            while len(server.verdicts) < server.total:
                time.sleep(random.uniform(0, 0.01))
                assert all(worker.poll() is None for worker in workers.values()), "A worker ended by itself."
                progress = len(server.verdicts) / server.total
                if meanwhile and progress > 0.5:
                    meanwhile = meanwhile() and None
                busy = [name for name in workers if server.busy[name]]
                if busy and killed < kills and progress > 0.8 * (killed + 1) / kills:
                    victim = workers.pop(random.choice(busy))
                    victim.kill()
                    victim.wait()
                    killed += 1
                    start()
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()
            server.shutdown()
    effects = server.receiver.effects
    return {
        "writes": actions,
        "kills": killed,
        "effects": sum(map(len, effects.values())),
        "verdicts": dict(Counter(verdict[2] for verdict in server.verdicts)),
        "duplicates": [action for action, own in effects.items() if len(own) > 1],
        "false verdicts": list(false_verdicts(server.verdicts, effects)),
        "unrecorded": unrecorded(journal, effects),
        **(judge(journal, effects) if judge else {}),
        "seconds": round(time.monotonic() - started),
    }


def main():
    from tests.support.postgres import Postgres

    holds = True
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        for database, journal in {"SQLite": f"{folder}/journal.db", "PostgreSQL": server.new_database()}.items():
            report = trial(journal, processes=8, actions=20_000, kills=200)
            print(database, report, flush=True)
            holds &= report["kills"] >= 200 and not any(map(report.get, ["duplicates", "false verdicts", "unrecorded"]))
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(work(*sys.argv[1:]) if sys.argv[1:] else main())
