"""
Lets a transaction see what those before it in its batch have changed, which the server has not been told yet.

Without it, transactions that want one lock would each need round trips of their own. It must agree with `searches.py`.
"""

from collections.abc import Sequence
from typing import Any

from callward.engine.operations.finds import (
    SHAPE,
    Between,
    ById,
    ByKeys,
    Due,
    EntryFind,
    Find,
    Identical,
    Named,
    SameSubject,
    SentAfter,
    Unsettled,
)
from callward.engine.operations.records import Record, State
from callward.journal.changes import Changes, is_due, trusted_worker
from callward.journal.encoding import searchable

_FIRST_NEW = 2**62


class Outdated(Exception):
    """A search that stopped at a limit could now find rows that were not read."""


class Overlay:
    def __init__(self, now: float) -> None:
        self.changes = Changes(now)
        self._seqs: dict[str, int] = {}
        self._by_caller_tool: dict[str, set[str]] = {}
        self._by_scope: dict[str, set[str]] = {}

    def add(self, later: Changes, rows: Sequence[Any]) -> None:
        """`rows` holds the records that its transaction read."""
        self.changes.add(later)
        seqs = {id: seq for seq, id, _ in rows}
        for id, saved in later.records.items():
            self._seqs.setdefault(id, seqs.get(id, _FIRST_NEW + len(self._seqs)))
            self._by_caller_tool.setdefault(saved.record.caller_tool_hash, set()).add(id)
        for scope, name in later.entries:
            self._by_scope.setdefault(scope, set()).add(name)

    def rows(self, find: Find, stored: Sequence[Any]) -> Sequence[Any]:
        """What the find would give if the changes had been saved."""
        changed = self.changes.records
        match find:
            case Identical() | SameSubject():
                return self._records(find, stored, self._by_caller_tool.get(find.caller_tool_hash, set()))
            case ById():
                return self._records(find, stored, changed.keys() & {find.id})
            case Named() | Between():
                return self._entries(find, stored) if find.scope in self._by_scope else stored
            case ByKeys():
                return self._records(find, stored, set(changed))
            case SentAfter():
                return self._records(find, stored, set(changed))[:1]
            case Due() | Unsettled():
                if changed:
                    raise Outdated
                return stored

    def _records(self, find: Find, stored: Sequence[Any], ids: set[str]) -> Sequence[Any]:
        if not ids:
            return stored
        changed, now = self.changes.records, self.changes.now
        bodies = {id: saved.body for id in ids if (saved := changed[id]).body and _matches(find, saved.record, now)}
        if isinstance(find, Identical | SentAfter) and any(id in ids and id not in bodies for _, id, _ in stored):
            raise Outdated  # Each asks for any one of several.
        return [row for row in stored if row[1] not in ids] + [(self._seqs[id], id, bodies[id]) for id in bodies]

    def _entries(self, find: EntryFind, stored: Sequence[Any]) -> Sequence[Any]:
        rows = {row[0]: row for row in stored}
        for name in self._by_scope[find.scope]:
            if name in find.names if isinstance(find, Named) else find.start <= name < find.end:
                saved, row = self.changes.entries[find.scope, name], rows.pop(name, None)
                if saved and not is_due(entry := saved.entry, self.changes.now):
                    count = entry.count + (row[-1] if row and saved.adds else 0)
                    rows[name] = (name, searchable(entry.guard), saved.value, entry.due, count)
        if isinstance(find, Named):
            return sorted(rows.values())
        first = sorted(rows.values(), reverse=find.descending)[: find.limit]
        if stored and len(stored) == find.limit:
            furthest = min if find.descending else max
            if len(first) < len(stored) or furthest(first[-1][0], stored[-1][0]) != stored[-1][0]:
                raise Outdated
        return first


def _matches(find: Find, record: Record, now: float) -> bool:
    match find:
        case Identical():
            if record.args_hash == find.args_hash and record.live:
                return True
            receipts = record.receipts if record.state is State.DONE else ()
            return any(one == find.receipt or one.startswith(find.repeat_hash) for one in receipts)
        case SameSubject():
            subject = record.subject_hash
            if subject != find.subject_hash and subject[:SHAPE] == find.subject_hash[:SHAPE]:
                return False
            ours = find.worker is not None and trusted_worker(record) == find.worker and (record.until or 0) > now
            return not ours and (record.holds_until or 0) > now
        case ByKeys():
            return record.key in find.keys
        case SentAfter():
            to_tool = find.caller_tool_hash in (None, record.caller_tool_hash)
            return record.caller_hash == find.caller_hash and to_tool and (record.sent or 0) > find.time
    return isinstance(find, ById) and record.id == find.id
