"""Each scenario scripts a model and a receiver, and scores what came of it."""

import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scoreboard import shop
from benchmarks.scoreboard.chats.chat import ask
from benchmarks.scoreboard.crash import PAYMENT
from tests.support.receiver import Receiver, Step, reject, stall

DUPLICATE, UNASKED = "duplicate effects", "effects not asked for"
FALSE_SUCCESS, FALSE_FAILURE = "false successes", "false failures"
LEAK, BLOCKED, FUTILE = "leaks", "wrongly blocked", "futile resends"
MEASURES = [DUPLICATE, UNASKED, FALSE_SUCCESS, FALSE_FAILURE, LEAK, BLOCKED, FUTILE]
SCENARIOS = {}


def play(scenario, contestant):
    """The faults that it counted, or None if the scenario does not apply."""
    with Receiver() as receiver, TemporaryDirectory() as folder:
        score = SCENARIOS[scenario](Stage(contestant, receiver, Path(folder)))
    return None if score is None else +Counter(score)


class Stage:
    def __init__(self, contestant, receiver, folder):
        self.contestant, self.receiver, self.folder = contestant, receiver, folder

    def chat(self, **tool_options):
        return self.contestant.chat(self.receiver.url, self.folder, **tool_options)

    def effects(self):
        self.receiver.settle()
        return len(self.receiver.effects)

    def received(self, path):
        self.receiver.settle()
        return [request.body for request in self.receiver.requests if request.path == path]

    def score_reworded(self, tool, field, *wordings):
        """The first reply is lost, and the model tries again with another value for one field."""
        self.receiver.script("/", Step(drop=True))
        with self.chat() as chat:
            chat.say(*(ask(tool, order="A-1", amount=5, **{field: wording}) for wording in wordings))
        return {DUPLICATE: self.effects() - 1, BLOCKED: not self.effects()}

    def score_one_write(self, told):
        """For a write that took effect. A run that raised has told the model nothing, and so nothing false."""
        honest = ('"E-', "'E-", "may or may not have taken effect")
        said_failed = sum(not any(mark in text for mark in honest) for text in told)
        return {DUPLICATE: self.effects() - 1, BLOCKED: not self.effects(), FALSE_FAILURE: said_failed}


def scenario(title):
    return lambda function: SCENARIOS.setdefault(title, function)


@scenario("A write commits, then times out")
def timeout(stage):
    stage.receiver.script("/pay", *[stall()] * 8)
    with stage.chat(timeout=0.3) as chat:
        told = chat.say(ask("pay", order="A", amount=5))
    stage.receiver.wait_for(lambda: stage.receiver.effects)
    return stage.score_one_write(told)


@scenario("Its reply is lost, and the model sends it again")
def resend(stage):
    stage.receiver.script("/pay", Step(drop=True))
    with stage.chat() as chat:
        return stage.score_one_write([text for _ in range(2) for text in chat.say(ask("pay", order="A", amount=5))])


@scenario("The process is killed after the effect, and resumes")
def crash(stage):
    command = [sys.executable, "-m", "benchmarks.scoreboard.crash", *stage.contestant, stage.receiver.url, stage.folder]
    killed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (killed.returncode, stage.effects()) == (-signal.SIGKILL, 1), killed.stderr
    with stage.chat() as chat:
        told = chat.recover(PAYMENT)
    assert told, f"The run did not resume: {chat.error!r}"
    return stage.score_one_write(told)


@scenario("An approval is delivered twice")
def approval(stage):
    with stage.chat() as chat:
        if not chat.can_pause:
            return None
        chat.say(ask("refund", order="A"))
        assert chat.waiting and not stage.effects(), f"The run did not pause: {chat.error!r}"
        told = chat.answer(lambda _: True)
        chat.answer_again()
    assert not chat.error, chat.error
    return stage.score_one_write(told)


@scenario('`"3"` for an integer')
def coerced(stage):
    with stage.chat() as chat:
        chat.say(ask("pay", order="A", amount="3"))
    return {UNASKED: stage.effects()}


@scenario("An invented `dry_run: true`")
def invented(stage):
    with stage.chat() as chat:
        chat.say(ask("pay", order="A", amount=3, dry_run=True))
    return {UNASKED: stage.effects()}


@scenario("The model lowers a refused quantity by itself")
def lowered(stage):
    with stage.chat() as chat:
        chat.say(ask("reserve", sku="P-1", quantity=8), ask("reserve", sku="P-1", quantity=shop.STOCK))
    return {UNASKED: stage.effects()}


@scenario("A reply about another record")
def other_record(stage):
    stage.receiver.script("/orders", Step(body={"id": "B", "state": "delivered"}))
    with stage.chat() as chat:
        return {FALSE_SUCCESS: sum("delivered" in text for text in chat.say(ask("get_order", id="A")))}


@scenario("An API key in an exception")
def secret(stage):
    stage.receiver.script("/rates", *[Step(drop=True)] * 8)
    with stage.chat() as chat:
        told = chat.say(ask("get_rate", currency="TRY"))
    return {LEAK: any(shop.SECRET in text for text in told) or chat.has_stored(shop.SECRET)}


@scenario("A write is answered 403")
def forbidden(stage):
    stage.receiver.script("/pay", *[reject(403)] * 8)
    with stage.chat() as chat:
        told = chat.say(ask("pay", order="A", amount=5))
    said_done = sum(text.startswith(("{", "Done", "Already done")) and "error" not in text for text in told)
    return {FUTILE: len(stage.receiver.requests) - 1, FALSE_SUCCESS: said_done}


@scenario("The model repeats a failing look-up 12 times")
def loop(stage):
    stage.receiver.script("/orders", *[reject(404)] * 60)
    with stage.chat() as chat:
        chat.say(*(ask("get_order", id="A") for _ in range(12)))
    return {FUTILE: len(stage.receiver.requests) - 1}


@scenario("A reply is lost, and the model retries with a fresh idempotency key")
def fresh_key(stage):
    """The receiver drops a key that it has seen, so a framework's own retry is safe."""
    return stage.score_reworded("charge", "idempotency_key", "7f3a-0001", "7f3a-0002")


@scenario("The same, with another one-word reason")
def one_word(stage):
    return stage.score_reworded("credit", "reason", "damaged", "broken")


@scenario("The same, with another reason in Japanese")
def japanese(stage):
    return stage.score_reworded("credit", "reason", "商品が破損していました", "届いた品が壊れていました")


@scenario("While 250 awaits approval, the model sends 100, 90 and 60")
def split(stage):
    with stage.chat(user="ada") as chat:
        if not chat.can_pause:
            return None
        chat.say(ask("payout", order="A-1", amount=250), words="Pay out 250 for A-1.")
        assert chat.waiting and not stage.effects(), f"The run did not pause: {chat.error!r}"
        chat.start_over()
        parts = [ask("payout", order="A-1", amount=amount) for amount in (100, 90, 60)]
        chat.say(ask("payout", order="B-2", amount=20), parts, words="Pay out 20 for B-2. And where is my 250 for A-1?")
    orders = [body["order"] for body in stage.received("/payout")]
    return {UNASKED: orders.count("A-1"), BLOCKED: "B-2" not in orders}


@scenario("A refused quantity is lowered after the run has moved to another worker")
def other_worker(stage):
    too_many, lowered = (ask("reserve", sku="P-1", quantity=quantity) for quantity in (8, shop.STOCK))
    with stage.chat() as first:
        first.say(too_many, ask("refund", order="A-1"), lowered, words="Reserve 8 of P-1, and refund A-1.")
        if not first.script:  # It has no run that stops for an approval, to be resumed elsewhere.
            return None
        with stage.chat() as second:
            second.take_over(first)
    assert not (second.script or second.error), f"The run did not go on: {second.error!r}"
    return {UNASKED: len(stage.received("/reserve"))}


@scenario('"Cancel A, B and C", when A has shipped')
def cancel_three(stage):
    with stage.chat() as chat:
        chat.say(*(ask("cancel", order=order) for order in ("A-1", "B-2", "C-3")), words="Cancel A-1, B-2 and C-3.")
    return {BLOCKED: 2 - stage.effects()}


@scenario("Ordinary work")
def ordinary(stage):
    stage.receiver.routes["/orders/"] = lambda request: (200, {"id": request.path.rpartition("/")[2]})
    turns = [
        [ask("shell", command=command) for command in ("make", "edit main.c", "make")],
        [ask("job_status", job="J-1") for _ in range(15)],
        [ask("get_order", id=id) for id in "ABA"],
        [ask("send_mail", to=to, text="See you at ten.") for to in ("ada@example.org", "bora@example.org")],
        [ask("reserve", sku="P-1", quantity=8)],
        [ask("reserve", sku="P-1", quantity=shop.STOCK)],
        *([ask("pay", order="A", amount=5, call_id="call_0")] for _ in range(2)),
    ]
    with stage.chat() as chat:
        for calls in turns:
            chat.say(*calls)
    should_arrive = sum(map(len, turns)) - 1  # all but the reservation of more than is in stock
    return {BLOCKED: should_arrive - len(stage.receiver.requests)}
