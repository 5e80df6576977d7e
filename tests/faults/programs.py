"""What the tests run in processes of their own. Each is called with JSON arguments, and prints what it returns."""

import asyncio
import gc
import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from callward import Caller, Guard, Operation, ToolError
from tests.support.payments import CALLER, Payments, was_not_sent


def together(program, *argument_lists):
    """Starts one process for each list, lets them all go once they have loaded, and gives what they return."""
    command = [sys.executable, "-m", "tests.faults.programs", program.__name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    processes = [subprocess.Popen([*command, json.dumps(one, default=str)], **pipes) for one in argument_lists]
    try:
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.close()
        assert [process.wait(120) for process in processes] == [0] * len(processes)
        return [json.loads(process.stdout.read()) for process in processes]
    finally:
        for process in processes:
            process.kill()
            process.wait()
            process.stdout.close()


def alone(program, *arguments):
    return together(program, arguments)[0]


def pay(journal, ledger, payees):
    shop = Payments(journal, ledger)
    return [(outcome.status, outcome.operation_id) for outcome in map(shop.pay, payees)]


def pay_until_files_cannot_grow(journal, ledger, limit):
    shop, said = Payments(journal, ledger), []
    shop.pay("first")
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    while not was_not_sent(outcome := shop.pay(str(len(said)))):
        said.append(outcome.status)
    return said


def pay_across_a_fork(journal, ledger):
    """The parent forks while one of its writes is running, and while its journal's threads and connections are up."""
    shop, running, go_on = Payments(journal, ledger), threading.Event(), threading.Event()
    asyncio.run(shop.apay("before"))
    shop.during = lambda to: to == "slow" and (running.set() or go_on.wait())
    slow = threading.Thread(target=shop.pay, args=["slow"])
    slow.start()
    running.wait()

    def pay_all():
        payees = ["before", "slow", *map(str, range(20)), str(os.getpid() + 100)]
        said = [asyncio.run(shop.apay(to)) if place % 2 else shop.pay(to) for place, to in enumerate(payees)]
        return all(outcome.status == "done" for outcome in said)

    children = []
    for _ in range(3):
        if not (child := os.fork()):
            all_done = pay_all()
            shop.guard.close()
            os._exit(0 if all_done else 1)
        children.append(child)
    go_on.set()
    return pay_all(), [os.waitpid(child, 0)[1] for child in children], shop.pay("after").status


def pay_under_interrupts(journal, ledger, count):
    """Each call is hit by a KeyboardInterrupt at a random moment."""
    shop, said, armed = Payments(journal, ledger), {}, []
    started = time.perf_counter()
    for number in range(20):
        started = started if number > 10 else time.perf_counter()
        asyncio.run(shop.apay(f"warm-{number}"))
    usual = (time.perf_counter() - started) / 10

    def interrupt(*_):
        if armed and armed.pop():
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    for number in map(str, range(count)):
        with suppress(KeyboardInterrupt):
            armed.append(True)
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, usual))
            said[number] = shop.pay(number).status
            armed.clear()
    return said, shop.pay("after").status, asyncio.run(shop.apay("from-another-thread")).status


def leave_a_hung_tool(journal, ledger):
    shop, running = Payments(journal, ledger, timeout=0.2), threading.Event()
    shop.during = lambda to: running.set() or threading.Event().wait()
    said = shop.pay("ada").status, asyncio.run(shop.apay("bob")).status
    running.wait()
    return said


def collect_a_guard_on_its_own_upkeep_thread(journal, ledger):
    """The collector runs on whichever thread happens to allocate, whatever locks that thread holds."""
    gc.disable()
    shop, collected = Payments(journal, ledger), threading.Event()
    shop.pay("ada")
    store = shop.guard._runtime.journal.store
    write = store.write
    store.write = lambda statements: (gc.collect(), write(statements), collected.set())
    shop.guard.itself = shop.guard
    shop.guard = None
    return collected.wait(30)


def reserve_the_last_units(journal, stock, name):
    """The rule reads the stock, and the tool checks it again inside its transaction."""

    def in_stock(quantity):
        with closing(sqlite3.connect(stock, timeout=60)) as depot:
            return quantity <= depot.execute("SELECT units FROM stock").fetchone()[0]

    def reserve(quantity: int, operation: Operation):
        with closing(sqlite3.connect(stock, timeout=60)) as depot, depot:
            if not depot.execute("UPDATE stock SET units = units - ? WHERE units >= ?", [quantity] * 2).rowcount:
                raise ToolError("Out of stock.", "business_rule")
            depot.execute("INSERT INTO reservations VALUES (?, ?)", (operation.id, quantity))
        return {"reserved": quantity}

    async def crowd():
        buyers = [(Caller(f"{name}-{number}"), {"quantity": 1 + number % 3}) for number in range(12)]
        calls = [guard.acall("reserve", order, buyer, call_id="call-1") for buyer, order in buyers for _ in range(2)]
        return await asyncio.gather(*calls)

    with Guard("depot", journal=journal) as guard:
        guard.add("reserve", effect="write", python=reserve, rules=[in_stock])
        return [(outcome.status, outcome.operation_id, outcome.value) for outcome in asyncio.run(crowd())]


def refuse_one_call(journal, ledger):
    return Payments(journal, ledger).guard.call("pay", {}, CALLER).status


if __name__ == "__main__":
    print(flush=True)
    sys.stdin.read()
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
