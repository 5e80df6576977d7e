"""Sensitive values stay out of the journal, at a cost that grows no faster than they do."""

import random
import threading
import time
from urllib.parse import quote

import pytest

from callward.engine.operations import sensitive
from callward.engine.operations.search import Search
from callward.engine.operations.sensitive import Seal
from callward.journal.sqlite import store
from tests.support.service import user

NAMES = frozenset({"secret"})


def test_a_late_echo_is_hashed_though_the_loop_has_reused_its_dict(local, tmp_path):
    may_answer = threading.Event()

    def act(order_id: str, secret: str):
        may_answer.wait(30)
        return {"echo": f"Stored {secret}."}

    local.deploy(python=act, sensitive=["secret"], timeout=0.05)
    arguments = {}
    for n in range(2):
        arguments.update(order_id=f"W-{n}", secret=f"larkspur-{n}")
        assert local.call(arguments).status == "unknown"
    arguments.clear()
    may_answer.set()
    while local.guard.pending():
        time.sleep(0.01)
    assert local.call({"order_id": "W-1", "secret": "larkspur-1"}).value == {"echo": "Stored larkspur-1."}
    local.close()
    assert not any(b"larkspur" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_large_value_is_never_respelt_and_is_hashed_outside_the_lock(local, monkeypatch):
    secret, in_lock, hashed, decide, digest = "s3cret " * 1_500_000, [], [], store.decide, sensitive.digest

    def deciding(*args):
        in_lock.append(threading.get_ident())
        try:
            return decide(*args)
        finally:
            in_lock.pop()

    def hashing(key, text, size):
        hashed.append(threading.get_ident() in in_lock)
        return digest(key, text, size)

    monkeypatch.setattr(store, "decide", deciding)
    monkeypatch.setattr(sensitive, "digest", hashing)
    monkeypatch.delattr(sensitive, "quote")
    local.deploy(sensitive=["secret"])
    outcomes = [local.call({"path": "a.txt", "secret": secret}, user(), call_id="c") for _ in range(2)]
    assert [(one.status, one.replayed) for one in outcomes] == [("done", False), ("done", True)]
    assert set(hashed) == {False}


@pytest.mark.parametrize("count", [3, 3000])
def test_any_number_of_values_is_hidden_in_every_spelling_and_given_back(count):
    secrets = [f"Lark spur/{n:05}" for n in range(count)]
    reply = {
        "each": [f"Saved {one}." for one in secrets],
        "all": ", ".join(secrets),
        "links": [f"?q={quote(one)}&again={one.upper()}" for one in secrets],
        "other": "Lark spur/x",
    }
    hidden = Seal(b"key", {"secret": secrets}, NAMES).conceal(reply)
    assert "spur" not in str(hidden | {"other": ""}).lower()
    assert hidden["other"] == reply["other"]
    seal = Seal(b"key", {"secret": secrets}, NAMES)
    assert seal.reveal(hidden) == reply
    assert seal.conceal("l-a-r-k-s-p-u-r 00002") == "[sensitive]"


def test_a_text_is_not_searched_once_for_each_of_many_values():
    class Counting(str):
        looks = 0

        def find(self, *args):
            self.looks += 1
            return super().find(*args)

        def __getitem__(self, index):
            self.looks += 1
            return super().__getitem__(index)

    text = Counting("Saved token-00007.")
    assert Search(f"token-{n:05}" for n in range(10_000)).split(text) == ["Saved ", "token-00007", "."]
    assert text.looks < 2 * len(text)


@pytest.mark.parametrize("count", [5, 200])
def test_a_split_loses_nothing_and_leaves_nothing_that_was_sought(count):
    chance = random.Random(count)
    for _ in range(50):
        sought = {"".join(chance.choices("abcdefgh", k=chance.randint(3, 6))) for _ in range(count)}
        text = "".join(chance.choices([*sorted(sought), *"abcdefgh"], k=30))
        pieces = Search(sought).split(text)
        assert "".join(pieces) == text
        assert set(pieces[1::2]) <= sought
        assert not [one for one in sought for rest in pieces[::2] if one in rest]


def test_the_longer_of_two_that_overlap_is_hidden():
    assert Search(["abc", "cdefgh"]).split("abcdefgh") == ["ab", "cdefgh", ""]
