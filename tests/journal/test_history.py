"""What the diagnostics say agrees with a plain list of the calls."""

import random
from collections import Counter
from contextlib import closing

import pytest

from callward import JournalError
from callward.journal import history
from callward.journal.calls import DAY, HOUR, CallLog, drop_calls
from callward.journal.location import open_store

NOW = 20_000 * DAY + 5.5 * HOUR


@pytest.fixture
def store(journal):
    with closing(open_store(journal)) as opened:
        yield opened


def entry(at, guard="shop", tool="pay", status="refused", rule=None, caller="u-1", operation=None, trail=(), **place):
    whose = (caller, place.get("tenant"), place.get("conversation", "c-1"))
    return at, (guard, tool, status, None, rule, None, *whose, None, None, False, 0), operation, trail, None


def record(store, entries, retention=30 * DAY):
    log = CallLog(store, retention)
    log.waiting.extend(entries)
    log.flush()
    return log


def test_calls_that_differ_only_in_time_are_one_row(store):
    tried = ({"at": NOW, "event": "attempt"},)
    alike = [entry(NOW + tick / 1000) for tick in range(1000)]
    record(store, [*alike, entry(NOW, operation="a"), entry(NOW, operation="b"), *[entry(NOW, trail=tried)] * 2])
    newest, *others = history.latest_calls(store, {}, 10)
    assert (newest.calls, newest.first_at, newest.place.at) == (1000, NOW, NOW + 0.999)
    assert Counter((one.operation_id, len(one.trail)) for one in others) == {("a", 0): 1, ("b", 0): 1, (None, 1): 2}
    assert sum(history.totals(store, {}, NOW).values()) == 1004


def test_every_filter_and_page_agrees_with_a_plain_search(store):
    chance = random.Random(3)
    choices = {"guard": "gh", "tool": "abcdef", "status": ["done", "failed"], "rule": "xy", "caller": "uvw"}
    choices |= {"tenant": "st", "conversation": "klmn"}
    calls = [
        {"at": NOW - chance.randrange(200) * 1500, "operation": str(number)}
        | {name: chance.choice(values) for name, values in choices.items()}
        for number in range(600)
    ]
    for first in range(0, 600, 120):
        record(store, (entry(**call) for call in calls[first : first + 120]))

    for _ in range(60):
        only = {name: chance.choice(choices[name]) for name in chance.sample(sorted(choices), chance.randrange(3))}
        since, size = NOW - chance.randrange(90) * HOUR, chance.choice([7, 40, 200])
        matching = [call for call in calls if only.items() <= call.items()]
        found, before = [], history.END
        while page := history.latest_calls(store, only, size, since=since, before=before):
            found, before = found + page, page[-1].place
        assert [one.place for one in found] == sorted((one.place for one in found), reverse=True)
        assert sorted(one.operation_id for one in found) == sorted(c["operation"] for c in matching if c["at"] >= since)
        assert history.latest_calls(store, only, size, since=since, after=history.START) == found[::-1][:size]
        until = since + chance.randrange(60) * 3000
        assert history.count(store, only, since) == len(found)
        assert history.count(store, only, since, until) == sum(since <= call["at"] < until for call in matching)
        if not only.keys() & {"caller", "conversation"}:
            counted = [call for call in matching if call["at"] >= since // HOUR * HOUR]
            assert sum(history.totals(store, only, since).values()) == len(counted)

    for span in (HOUR, DAY):
        expected = Counter((c["status"], c["at"] // span * span) for c in calls if c["guard"] + c["tool"] == "ga")
        rows = history.series(store, "g", "a", None, span, 0)
        assert Counter((status, at) for status, at, count in rows for _ in range(count)) == expected

    assert sum(drop_calls(store, NOW, age=30.2 * HOUR)) + history.count(store, {}) == 600


def test_any_text_survives_and_can_be_searched_for(store):
    odd = "ş\0\ud83d\"\\'%?"
    long = random.Random(1).randbytes(10_000).hex()
    record(store, [entry(NOW, guard=odd, tool=odd, rule=odd, caller=odd), entry(NOW, caller=long)])
    (found,) = history.latest_calls(store, {"guard": odd, "tool": odd, "rule": odd, "caller": odd}, 5)
    assert (found.kind.guard, found.kind.tool, found.kind.rule, found.caller) == (odd,) * 4
    assert len(history.latest_calls(store, {"caller": long}, 5)) == 1


def test_each_guards_calls_go_at_its_own_retention_and_leave_nothing(store):
    record(store, [entry(NOW, guard="brief")], retention=DAY)
    log = record(store, [entry(NOW, guard="long"), entry(NOW + 9 * DAY, guard="long")], retention=10 * DAY)

    def left_after(days):
        assert not log.tidy(NOW + days * DAY)
        logged = Counter(one.kind.guard for one in history.latest_calls(store, {}, 5))
        assert logged == {kind.guard: calls for kind, calls in history.totals(store, {}, 0).items()}
        return logged

    assert left_after(0.5) == {"brief": 1, "long": 2}
    assert left_after(2) == {"long": 2}
    assert left_after(12) == {"long": 1}
    assert left_after(30) == {}
    assert [store.query(f"SELECT * FROM callward_{table}") for table in ("kinds", "counts", "calls")] == [[], [], []]


def test_a_large_drop_goes_in_batches(store):
    record(store, (entry(NOW, operation=str(number)) for number in range(5_001)))
    assert list(drop_calls(store, NOW + 1, age=0)) == [5_000, 1]


def test_calls_outlast_a_failed_flush(tmp_path):
    (tmp_path / "folder").write_text("a file is in the way")
    with closing(open_store(tmp_path / "folder" / "journal.db")) as store:
        log = CallLog(store, DAY)
        log.waiting.append(entry(NOW))
        with pytest.raises(JournalError):
            log.flush()
        (tmp_path / "folder").unlink()
        log.flush()
        assert [one.calls for one in history.latest_calls(store, {}, 5)] == [1]
