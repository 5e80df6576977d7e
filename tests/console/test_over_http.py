import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from callward import Caller
from callward.console.decisions import question
from callward.console.pages import INBOX_PAGE, LOG_PAGE
from tests.support.console import serving
from tests.support.front_desk import FrontDesk


def answer(shop, id, decision="approve"):
    return {"decision": decision, "question": question(shop.guard._desk.find(id))}


def link(page, query):
    return re.search(rf'href="(\?[^"]*{query}=[^"]+)"', page.text)[1].replace("&amp;", "&")


def test_a_stranger_sees_and_decides_nothing(console, shop):
    id, inbox, stranger = shop.open("pay", amount=1), str(console.sign_in().base_url), console.stranger()
    replies = [stranger.get(inbox + path) for path in ("", "log", "tools", f"operations/{id}", "nowhere")]
    replies += [stranger.get("/"), stranger.post(f"{inbox}operations/{id}", data=answer(shop, id))]
    replies += [stranger.post("/", data={"token": token}) for token in ("", "ş", console.token[:-1])]
    assert {reply.status_code for reply in replies} == {401}
    assert not any(id in reply.text or inbox.split("/")[3] in reply.text for reply in replies)
    assert len(shop.guard.pending()) == 1


@pytest.mark.parametrize("origin", ["http://example.com", "http://127.0.0.1:1", "null", None])
def test_a_decision_from_another_page_is_refused(console, shop, origin):
    id, client = shop.open("pay", amount=2, memo=str(origin)), console.sign_in()
    del client.headers["Origin"]
    reply = client.post(f"operations/{id}", data=answer(shop, id), headers={"Origin": origin} if origin else {})
    assert (reply.status_code, len(shop.guard.pending())) == (403, 1)


@pytest.mark.parametrize(
    ("host", "status"), [("example.com", 421), ("localhost.example.com", 421), ("localhost:9", 200)]
)
def test_only_loopback_names_are_answered(console, host, status):
    reply = console.sign_in().get("", headers={"Host": host})
    assert reply.status_code == status
    assert reply.headers["content-security-policy"].startswith("default-src 'none'")


def test_many_decisions_at_once_give_one(journal):
    shop = FrontDesk(journal)
    id = shop.open("pay", amount=3)
    forms = [answer(shop, id, decision) for decision in ("approve", "deny") * 4]
    with shop.guard, serving(journal) as console, ThreadPoolExecutor(8) as pool:
        client = console.sign_in()
        replies = list(pool.map(lambda form: client.post(f"operations/{id}", data=form), forms))
        assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
        assert sum("Nothing was changed" in reply.text for reply in replies) == 7
        shop.guard.close()
        assert all("pay" in client.get(path).text for path in ("log", "tools", "tools?period=30d"))
        console.process.terminate()
        assert console.token not in console.process.stdout.read()


def test_an_answer_does_not_count_for_a_later_send(console, shop):
    def put():
        raise TimeoutError

    shop.guard.add("put", effect="idempotent", python=put, attempts=1)
    id = shop.open("put")
    seen = answer(shop, id, "not_applied")
    assert shop.open("put") == id
    assert console.sign_in().post(f"operations/{id}", data=seen).status_code == 409
    assert [one.operation_id for one in shop.guard.pending()] == [id]


def test_arguments_that_are_cut_short_cannot_be_approved_there(console, shop):
    id, client = shop.open("pay", amount=4, memo="x" * 50_000 + "the end"), console.sign_in()
    inbox, whole = client.get("").text, client.get(f"operations/{id}").text
    assert 'value="approve"' not in inbox and len(inbox) < 10_000
    assert 'value="approve"' in whole and "the end" in whole


def test_a_key_is_freed_under_the_name_that_was_given(console, shop):
    id, client = shop.open("refund", order="A1"), console.sign_in()
    renamed = client.post("name", data={"name": "Nöbetçi; 2", "back": "//example.com/"})
    assert renamed.headers["location"] == client.base_url.path
    assert client.post(f"operations/{id}", data=answer(shop, id, "release")).status_code == 200
    assert shop.guard._desk.find(id).timeline[-1]["by"] == "Nöbetçi; 2 (console)"
    assert shop.call("refund", order="A1", amount=2).status == "done"


def test_the_inbox_and_the_log_come_in_pages(console, shop):
    ids = [shop.open("pay", caller=Caller("many"), amount=-number) for number in range(LOG_PAGE + 1)]
    shop.guard.close()
    client = console.sign_in()

    def listed(page):
        return re.findall(r'href="[^"]*/operations/([^"]+)"', page.text)

    inbox, log = client.get(""), client.get("log?caller=many")
    assert listed(inbox) + listed(client.get(link(inbox, "after"))) == ids[: 2 * INBOX_PAGE]
    assert listed(log) + listed(client.get("log" + link(log, "seq"))) == ids[::-1]


def test_the_charts_show_outcomes_and_the_rules_that_refuse(console, shop):
    shop.guard.add("count", effect="write", python=lambda n=0: n, input_schema={"properties": {"n": {"maximum": 2}}})
    for n in range(7):
        shop.call("count", n=n)
    shop.guard.close()
    (chart,) = (part for part in console.sign_in().get("tools").text.split("<article") if ">count<" in part)
    assert "Done <b>3</b>" in chart and "Refused <b>4</b>" in chart and "n/maximum" in chart
    assert sum(map(int, re.findall(r"h8v-(\d+)", chart))) == 7


def test_a_chosen_language_outranks_the_browsers(console):
    client = console.sign_in()
    client.headers["Accept-Language"] = "de, tr-TR;q=0.8"
    assert [re.search('lang="(..)"', client.get(path).text)[1] for path in ("", "?lang=en", "log")] == [
        "tr",
        "en",
        "en",
    ]


def test_bad_requests_are_named(console, shop):
    id, client = shop.open("pay", amount=5), console.sign_in()
    paths = (
        "tools?period=1y",
        "tools?skip=-1",
        "log?at=x&seq=1",
        "log?at=1",
        "operations/ffffffff-f",
        "operations/%00",
    )
    assert [client.get(path).status_code for path in paths] == [400, 400, 400, 400, 404, 404]
    assert client.post(f"operations/{id}", data=answer(shop, id, "run")).status_code == 400
    assert client.post(f"operations/{id}", data=answer(shop, id) | {"note": "x" * 70_000}).status_code == 413
    assert len(shop.guard.pending()) == 1
