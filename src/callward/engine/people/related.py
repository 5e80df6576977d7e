"""The requests that an approver should see side by side."""

from callward.engine.operations.finds import ById, SameSubject
from callward.engine.operations.records import Record
from callward.engine.operations.transactions import Transaction, View


def related(record: Record) -> Transaction[list[Record]]:
    """The operation that it waits behind, and those that wait behind either of the two. Oldest first."""
    finds = ById(record.behind or record.id), SameSubject(record.caller_tool_hash, record.subject_hash)
    family = {record.id, record.behind} - {None}

    def decide(view: View) -> list[Record]:
        found = {one.id: one for find in finds for one in view.current(find) if one.id != record.id}
        view.discard()
        return sorted((one for one in found.values() if family & {one.id, one.behind}), key=lambda one: one.created)

    return Transaction(finds, decide, durable=False)
