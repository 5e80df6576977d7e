"""A write must cost the same in a full journal as in an empty one, so each look-up must be led by an index."""

import re

import pytest

from callward.journal import tables
from callward.journal.sqlite import tables as sqlite_tables

ON_THE_WRITE_PATH = [sql for sql in tables.FINDS + tables.SAVES if "WHERE" in sql and sql is not tables.UNSETTLED]


def plan_in_sqlite(store, sql):
    sql, values = sqlite_tables.respelt(sql, [None] * sql.count("?"))
    assert not re.search(r"\?\d", sql), "Early Python 3.12 warns of numbered parameters."
    return [step for *_, step in store.query(f"EXPLAIN QUERY PLAN {sql}", values)]


def unled_scans_in_sqlite(store, sql):
    return [step for step in plan_in_sqlite(store, sql) if step.startswith("SCAN")]


def unled_scans_in_postgres(journal, sql):
    import psycopg

    places = iter(range(1, 99))
    with psycopg.connect(journal) as connection:
        connection.execute("SET enable_seqscan = off; SET enable_bitmapscan = off")
        connection.execute("SET plan_cache_mode = force_generic_plan")
        connection.execute("PREPARE one AS " + re.sub(r"\?", lambda _: f"${next(places)}", sql))
        nulls = ", ".join(["NULL"] * sql.count("?"))
        (nodes,) = connection.execute(f"EXPLAIN (FORMAT JSON) EXECUTE one ({nulls})").fetchone()
    nodes = [nodes[0]["Plan"]]
    for node in nodes:
        nodes += node.get("Plans", ())
    scans = [node for node in nodes if "Relation Name" in node and "Scan" in node["Node Type"]]
    return [node.get("Index Name") for node in scans if "Index Cond" not in node]


@pytest.mark.parametrize("writes", [0, 1, 300])
@pytest.mark.parametrize("analysed", [False, True])
def test_no_statement_of_a_write_scans_a_table_or_an_index(journal, payments, writes, analysed):
    shop = payments(journal)
    store, in_postgres = shop.guard._runtime.journal.store, "://" in journal
    store.secret()
    for number in range(writes):
        shop.pay(str(number))
    if analysed and in_postgres:
        store.query("VACUUM ANALYZE callward_operations, callward_receipts")
    for sql in ON_THE_WRITE_PATH:
        assert (unled_scans_in_postgres(journal, sql) if in_postgres else unled_scans_in_sqlite(store, sql)) == [], sql


def test_sqlite_finds_a_page_of_the_unsettled_without_reading_the_rest(payments, tmp_path):
    store = payments(tmp_path / "journal.db").guard._runtime.journal.store
    steps = " ".join(plan_in_sqlite(store, tables.UNSETTLED))
    assert "callward_unsettled (seq>?)" in steps
    assert steps.count("SCAN") == steps.count("callward_running") == 1
