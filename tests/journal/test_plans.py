"""A write must cost the same in a full journal as in an empty one, so each look-up must be led by an index."""

import re

import pytest

from callward.engine.operations.finds import (
    Between,
    ById,
    ByKeys,
    Due,
    Identical,
    Named,
    SameSubject,
    SentAfter,
    Unsettled,
)
from callward.journal.searches import select

FINDS = [
    ById("a"),
    ByKeys(("a", "b")),
    Identical("a", "b", "c", "d"),
    SameSubject("a", "0" * 24, "w"),
    SentAfter("a", 1.0),
    SentAfter("a", 1.0, "b"),
    Due(10),
    Named("s", ("a", "b")),
    Between("s", limit=4),
    Unsettled(None, 10),
    Unsettled("shop", 10),
    Unsettled("shop", 10, tenant="acme"),
]


def unled_scans_in_sqlite(store, find):
    sql, values = select(find, 1.0)
    assert not re.search(r"\?\d", sql), "Early Python 3.12 warns of numbered parameters."
    return [step for *_, step in store.query(f"EXPLAIN QUERY PLAN {sql}", values) if step.startswith("SCAN callward")]


def unled_scans_in_postgres(journal, find):
    import psycopg

    from callward.journal.postgres import bulk, rounds

    [((sql, values), _)] = bulk.reads([find])
    with psycopg.connect(journal, cursor_factory=psycopg.ClientCursor) as connection:
        for name, value in rounds.SETTINGS.items():
            connection.execute(f"SET {name} = '{value}'")
        connection.execute(bulk.SET_NOW)
        connection.execute("PREPARE one AS " + sql.replace("?", "$1"))
        (nodes,) = connection.execute("EXPLAIN (FORMAT JSON) EXECUTE one (%s)", values).fetchone()
    nodes = [nodes[0]["Plan"]]
    for node in nodes:
        nodes += node.get("Plans", ())
    scans = [node for node in nodes if "Relation Name" in node and "Scan" in node["Node Type"]]
    return [node.get("Index Name") for node in scans if "Index Cond" not in node]


@pytest.mark.parametrize("writes", [0, 1, 300])
@pytest.mark.parametrize("analysed", [False, True])
def test_no_search_scans_a_table_or_an_index(journal, payments, writes, analysed):
    shop = payments(journal)
    store, in_postgres = shop.guard._runtime.journal.store, "://" in journal
    store.secret()
    for number in range(writes):
        shop.pay(str(number))
    if analysed and in_postgres:
        store.query("ANALYZE callward_operations, callward_receipts, callward_entries")
    scans = {
        find: unled_scans_in_postgres(journal, find) if in_postgres else unled_scans_in_sqlite(store, find)
        for find in FINDS
    }
    assert {find: unled for find, unled in scans.items() if unled} == {}
