"""The journal's tables. `{serial}`, `{order}`, `{time}` and `{keyed}` are spelt by each database."""

FORMAT = 3

META = "CREATE TABLE IF NOT EXISTS callward_meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)"

# `body` holds the whole record. The other columns repeat parts of it, to be searched by: see `changes.py`.
# Each index has a condition that only its own search meets, so that no planner can read it whole for another.
OPERATIONS = (
    """CREATE TABLE callward_operations (
        seq {order}, id TEXT NOT NULL UNIQUE, guard TEXT NOT NULL, tenant TEXT NOT NULL, caller_hash TEXT NOT NULL,
        caller_tool_hash TEXT NOT NULL, subject_hash TEXT NOT NULL, key TEXT, sent {time}, state TEXT NOT NULL,
        running INTEGER NOT NULL, live_args_hash TEXT, queue TEXT, worker TEXT, updated {time} NOT NULL,
        until {time}, holds_until {time}, due {time}, body TEXT NOT NULL)""",
    # It also finds the few that are running, so that an ordinary write stays out of the three indexes of queues.
    "CREATE INDEX callward_live ON callward_operations (running, live_args_hash) WHERE live_args_hash IS NOT NULL",
    """CREATE INDEX callward_held ON callward_operations (caller_tool_hash, subject_hash, holds_until)
        WHERE holds_until IS NOT NULL""",
    "CREATE INDEX callward_sent ON callward_operations (caller_hash, caller_tool_hash, sent) WHERE sent IS NOT NULL",
    "CREATE INDEX callward_key ON callward_operations (key) WHERE key IS NOT NULL",
    "CREATE INDEX callward_due ON callward_operations (due) WHERE due IS NOT NULL",
    "CREATE INDEX callward_queue ON callward_operations (queue, seq) WHERE queue IS NOT NULL AND length(queue) >= 0",
    """CREATE INDEX callward_guard_queue ON callward_operations (guard, queue, seq)
        WHERE queue IS NOT NULL AND length(guard) >= 0""",
    """CREATE INDEX callward_tenant_queue ON callward_operations (tenant, queue, seq)
        WHERE queue IS NOT NULL AND length(tenant) >= 0""",
)

ENTRIES = (
    """CREATE TABLE callward_entries (
        scope TEXT NOT NULL, name TEXT NOT NULL, guard TEXT NOT NULL, count BIGINT NOT NULL, due {time},
        written {time} NOT NULL, value TEXT NOT NULL, PRIMARY KEY (scope, name)) {keyed}""",
    "CREATE INDEX callward_entries_due ON callward_entries (due) WHERE due IS NOT NULL",
)

# The inbox: see `queues.py`.
WAITING = (
    """CREATE TABLE callward_waiting (
        term TEXT NOT NULL, at {time} NOT NULL, id TEXT NOT NULL, guard TEXT NOT NULL, tenant TEXT NOT NULL,
        tool TEXT NOT NULL, caller TEXT NOT NULL, conversation TEXT, opens {time}, ends {time},
        PRIMARY KEY (term, at, id)) {keyed}""",
    "CREATE INDEX callward_waiting_opens ON callward_waiting (term, opens) WHERE opens IS NOT NULL",
    "CREATE INDEX callward_waiting_ends ON callward_waiting (term, ends) WHERE ends IS NOT NULL",
    """CREATE TABLE callward_waiting_counts (
        queue TEXT NOT NULL, tenant TEXT NOT NULL, guard TEXT NOT NULL, tool TEXT NOT NULL, day BIGINT NOT NULL,
        waiting BIGINT NOT NULL, PRIMARY KEY (queue, tenant, guard, tool, day)) {keyed}""",
)

RECEIPTS_AND_KINDS = (
    "CREATE TABLE callward_receipts (receipt TEXT PRIMARY KEY, operation TEXT NOT NULL) {keyed}",
    # Diagnostics: see `calls.py`. `kind` is a hash of the six texts that follow it.
    """CREATE TABLE callward_kinds (
        kind BIGINT PRIMARY KEY, guard TEXT NOT NULL, tool TEXT NOT NULL, status TEXT NOT NULL,
        reason TEXT NOT NULL, rule TEXT NOT NULL, schema_path TEXT NOT NULL,
        retention {time} NOT NULL, latest {time} NOT NULL) {keyed}""",
)

CALLS = (
    """CREATE TABLE callward_calls (
        seq {serial}, kind BIGINT NOT NULL, caller TEXT NOT NULL, tenant TEXT, conversation TEXT, about TEXT NOT NULL,
        at {time} NOT NULL, first_at {time} NOT NULL, calls INTEGER NOT NULL, operation TEXT NOT NULL,
        trail TEXT NOT NULL, body TEXT NOT NULL)""",
    # Each ends with what a count needs, so that counting reads no row.
    "CREATE INDEX callward_calls_kind ON callward_calls (kind, at, seq, calls)",
    "CREATE INDEX callward_calls_caller ON callward_calls (caller, kind, at, seq, calls, tenant)",
    "CREATE INDEX callward_calls_tenant ON callward_calls (tenant, kind, at, seq, calls) WHERE tenant IS NOT NULL",
    """CREATE INDEX callward_calls_conversation ON callward_calls (conversation, at, seq)
        WHERE conversation IS NOT NULL""",
    # One row for each keyed hash in a call's `about`.
    """CREATE TABLE callward_subjects (
        hash TEXT NOT NULL, at {time} NOT NULL, kind BIGINT NOT NULL, PRIMARY KEY (hash, at, kind)) {keyed}""",
    # A blank `tenant` counts everyone's calls, and one that `of_caller` gives counts a caller's.
    """CREATE TABLE callward_counts (
        kind BIGINT NOT NULL, tenant TEXT NOT NULL, span INTEGER NOT NULL, start BIGINT NOT NULL,
        calls BIGINT NOT NULL, PRIMARY KEY (kind, tenant, span, start)) {keyed}""",
)
