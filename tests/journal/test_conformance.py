"""What every store must do. It runs on SQLite, on PostgreSQL, and on PostgreSQL behind a transaction-mode pooler."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest

from callward import JournalError
from callward.engine.claim.identity import Identity
from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import ById, ByKeys, Due, Related, Transaction, Unsettled
from callward.journal.encoding import LARGEST_RESULT
from callward.journal.location import open_store

NOW = time.time()
LATER = NOW + 86_400
CALL = Identity("lane", "thread", "same", "ec", "ec01", {}, None, [])


@pytest.fixture(params=["sqlite", "postgres", "pooled"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "journal.db"
    postgres = request.getfixturevalue("postgres")
    if request.param == "postgres":
        return postgres.new_schema()
    postgres.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return request.getfixturevalue("pooler").url()


@pytest.fixture
def connect(address):
    stores = []
    yield lambda: stores.append(open_store(address)) or stores[-1]
    for store in stores:
        store.close()


@pytest.fixture
def store(connect):
    return connect()


def record(id, state=State.UNKNOWN, **fields):
    hashes = {"lane": "lane", "thread": f"thread-{id}", "same": f"same-{id}", "outline": {}}
    names = {"guard": "shop", "tenant": None, "caller": "u-1", "conversation": None, "tool": "pay"}
    times = {"created": NOW, "updated": NOW, "sent": NOW, "retention": 86_400}
    return Record(id=id, state=state, **(hashes | names | times | fields))


def run(store, find, decide):
    (answer,) = store.run([Transaction(find, decide)])
    return answer.result()


def put(store, *records):
    for one in records:
        run(store, ById(one.id), lambda found, now, one=one: (None, [one]))


def find(store, what):
    return run(store, what, lambda found, now: (found, ()))


def ids(store, what):
    return [one.id for one in find(store, what)]


def count_send(found, now):
    found[0].sends += 1
    return found[0].sends, found


@pytest.mark.parametrize(
    "value",
    [
        "nul \x00, half \ud83d, whole 😀, İı, quote ' \" \\ ? $1 %s {x}",
        [9007199254740993, -(10**40), 3.0, 0.1, 1e300, True, None],
        {"z": 1, "a": {"\x00": []}},
        json.loads("[" * 270 + "]" * 270),
    ],
    ids=["text", "numbers", "order", "depth"],
)
def test_a_record_comes_back_exactly(connect, value):
    saved = record("a", args={"value": value}, result=value, guard="g\x00\ud83d", caller="İ\x00", sent=NOW + 1e-6)
    put(connect(), saved)
    (found,) = find(connect(), ById("a"))
    assert repr(asdict(found)) == repr(asdict(saved))
    assert ids(connect(), Unsettled("g\x00\ud83d")) == ["a"]


@pytest.mark.parametrize("id", ["", "b", "a\x00", "\ud83d", "' OR ''='", "%"])
def test_an_id_that_is_not_there_finds_nothing(store, id):
    put(store, record("a"))
    assert find(store, ById(id)) == []


def test_a_result_is_kept_up_to_its_limit(store):
    fits, too_large = "x" * (LARGEST_RESULT - 2), "x" * (LARGEST_RESULT - 1)
    put(store, record("a", State.DONE, result=fits), record("b", State.DONE, result=too_large, verified=True))
    assert find(store, ById("a"))[0].result == fits
    (found,) = find(store, ById("b"))
    assert (found.state, found.result, found.verified, found.detail) == ("done", None, False, "no_result")


def test_related_finds_identical_calls_only_while_they_are_live(store):
    put(
        store,
        record("open", same="same"),
        record("unanswered", State.DONE, same="same"),
        record("answered", State.DONE, same="same", answered=True),
        record("failed", State.FAILED, same="same"),
        record("suspect", State.FAILED, same="same", suspect=True),
        record("other"),
    )
    assert ids(store, Related(CALL, "me")) == ["open", "unanswered", "suspect"]


def test_only_a_later_send_in_the_same_lane_overtakes(store):
    put(store, record("a", same="same", thread="thread"), record("elsewhere", lane="other", sent=LATER))
    put(store, record("unsent", State.AWAITING, sent=None), record("earlier", sent=NOW - 1))
    assert [one.overtaken for one in find(store, Related(CALL, "me"))] == [False]
    put(store, record("same instant"))
    assert [one.overtaken for one in find(store, Related(CALL, "me"))] == [True]


def test_related_finds_the_holder_of_the_calls_own_receipt_among_its_echoes(store):
    for id, receipt in {"before": "eb", "echo": "ec00", "own": "ec01", "echo too": "ecff", "after": "ed"}.items():
        put(store, record(id, State.DONE, answered=True, receipts=[receipt]))
    assert ids(store, Related(CALL, "me")) == ["echo", "own"]
    assert ids(store, Related(replace(CALL, echo="ea", receipt="ea01"), "me")) == []


def test_related_finds_recent_sends_in_the_thread_but_not_our_own_running_ones(store):
    here = {"thread": "thread", "updated": time.time()}
    put(
        store,
        record("recent", **here),
        record("old", thread="thread", updated=NOW - 601),
        record("unsent", State.AWAITING, sent=None, **here),
        record("ours", State.RUNNING, worker="me", until=LATER, **here),
        record("ours, expired", State.RUNNING, worker="me", until=NOW - 1, **here),
        record("theirs", State.RUNNING, worker="them", until=LATER, **here),
    )
    assert ids(store, Related(CALL, "me")) == ["recent", "ours, expired", "theirs"]


def test_related_finds_running_writes_that_are_identical_or_may_be_reworded(store):
    running = {"state": State.RUNNING, "until": LATER, "updated": time.time(), "worker": "them"}
    put(
        store,
        record("identical", **running | {"same": "same", "worker": "me"}),
        record("met elsewhere", thread="lane", **running),
        record("unknown, met elsewhere", thread="lane", updated=time.time()),
        record("another conversation", **running),
        record("long silent", **running | {"thread": "thread", "updated": NOW - 601}),
    )
    found = [(one.id, one.overtaken) for one in find(store, Related(CALL, "me"))]
    assert found == [("identical", True), ("met elsewhere", False), ("unknown, met elsewhere", False)]


def test_a_key_is_found_until_it_is_freed(store):
    put(store, record("a", State.DONE, answered=True, key="k1", lane="other"), record("b", key="k2"), record("c"))
    assert ids(store, Related(replace(CALL, key="k1"), "me")) == ["a"]
    assert sorted(ids(store, ByKeys(["k2", "k1", "k3"]))) == ["a", "b"]
    run(store, ByKeys(["k1"]), lambda found, now: (None, [replace(one, key=None) for one in found]))
    assert ids(store, ByKeys(["k2", "k1"])) == ["b"]


def test_unsettled_finds_what_waits_for_a_person_oldest_first(store):
    put(
        store,
        record("unknown"),
        record("awaiting", State.AWAITING, until=LATER, guard="other"),
        record("expired", State.AWAITING, until=NOW - 1),
        record("running", State.RUNNING, until=LATER),
        record("abandoned", State.RUNNING, until=NOW - 1),
        record("overdue", State.PAUSED, until=NOW - 1),
        record("done", State.DONE),
    )
    assert ids(store, Unsettled(None)) == ["unknown", "awaiting", "abandoned", "overdue"]
    assert ids(store, Unsettled("shop", 2)) == ["unknown", "abandoned"]


def test_pages_of_the_unsettled_keep_one_order_for_abandoned_and_other_writes(store):
    states = [State.RUNNING if number % 3 else State.UNKNOWN for number in range(10)]
    put(store, *(record(str(number), state, until=NOW - 1) for number, state in enumerate(states)))
    put(store, record("another guard's", State.RUNNING, until=NOW - 1, guard="other"))
    pages = ["".join(ids(store, Unsettled("shop", 4, after))) for after in ("", "3", "7", "9")]
    assert pages == ["0123", "4567", "89", ""]


def test_an_open_operation_is_never_due(store):
    put(store, *(record(state.value, state, updated=1.0) for state in (State.UNKNOWN, State.PAUSED, State.RUNNING)))
    put(store, record("old", State.DONE, updated=2.0), record("older", State.FAILED, updated=1.0))
    put(store, record("fresh", State.DONE))
    assert (ids(store, Due(10)), ids(store, Due(1))) == (["old", "older"], ["older"])


def test_dropping_a_record_drops_only_the_receipts_that_are_still_its_own(store):
    put(store, record("a", State.DONE, receipts=["r1", "r2"]), record("b", State.DONE, receipts=["r2"]))
    put(store, record("a", State.DROPPED, receipts=["r1", "r2"]))
    assert store.query("SELECT id FROM callward_operations") == [("b",)]
    assert store.query("SELECT * FROM callward_receipts") == [("r2", "b")]


def test_a_transaction_that_raises_saves_nothing_and_spares_its_batch(store):
    def fail(found, now):
        count_send(found, now)
        raise LookupError

    put(store, record("a"))
    answers = store.run([Transaction(ById("a"), decide) for decide in (count_send, fail, count_send)])
    assert [answer.value or type(answer.error) for answer in answers] == [1, LookupError, 2]
    assert find(store, ById("a"))[0].sends == 2


def test_a_transaction_sees_what_another_worker_has_just_saved(connect):
    ours, theirs = connect(), connect()
    put(ours, record("a", State.RUNNING))
    run(theirs, ById("a"), count_send)
    assert run(ours, ById("a"), count_send) == 2


def test_no_update_is_lost_between_workers_that_take_records_in_opposite_orders(connect):
    def count(order):
        store = connect()
        return [one.error for _ in range(15) for one in store.run([Transaction(ById(id), count_send) for id in order])]

    store = connect()
    put(store, record("a"), record("b", lane="other"))
    with ThreadPoolExecutor(6) as pool:
        assert not any(error for errors in pool.map(count, ["ab", "ba"] * 3) for error in errors)
    assert [find(store, ById(id))[0].sends for id in "ab"] == [90, 90]


@pytest.mark.parametrize("shared", ["same", "thread", "key"])
def test_of_workers_that_claim_the_same_thing_one_finds_it_free(connect, shared):
    def claim(worker):
        store, won = connect(), []
        for number in range(20):
            own = {name: uuid.uuid4().hex for name in ("same", "thread", "key")} | {shared: f"shared-{number}"}
            own["lane"] = f"lane-{worker}" if shared == "key" else "lane"

            def take(found, now, own=own):
                return not found, () if found else [record(uuid.uuid4().hex, updated=now, **own)]

            won += [number] * run(store, Related(replace(CALL, **own), "me"), take)
        return won

    with ThreadPoolExecutor(6) as pool:
        assert sorted(number for won in pool.map(claim, range(6)) for number in won) == list(range(20))


def test_a_write_of_many_statements_is_all_or_nothing(store):
    add = "INSERT INTO callward_receipts VALUES (?, ?)"
    with pytest.raises(JournalError):
        store.write([(add, [("r1", "a")]), (add, [("r2", "a"), ("r1", "a")])])
    store.write([(add, [(f"r{number}", "a") for number in range(5000)])])
    assert store.query("SELECT count(*) FROM callward_receipts WHERE operation = ?", ["a"]) == [(5000,)]


def test_workers_that_start_together_agree_on_one_hashing_key(connect):
    with ThreadPoolExecutor(8) as pool:
        (secret,) = set(pool.map(lambda store: store.secret(), [connect() for _ in range(8)]))
    assert len(secret) == 32


def test_a_closed_store_opens_again(store):
    put(store, record("a"))
    store.close()
    assert ids(store, ById("a")) == ["a"]


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("UPDATE callward_meta SET value = '99' WHERE name = 'format'", "has format 99.*Upgrade Callward"),
        ("UPDATE callward_meta SET value = '00' WHERE name = 'secret'", "was replaced"),
        ("DELETE FROM callward_meta WHERE name = 'secret'", "damaged"),
        ("UPDATE callward_operations SET body = '[1, 2'", "damaged"),
        ("UPDATE callward_operations SET body = '[]'", "damaged"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_refused(store, damage, complaint):
    put(store, record("a"))
    store.write([(damage, [()])])
    store.close()
    with pytest.raises(JournalError, match=complaint):
        find(store, ById("a"))
