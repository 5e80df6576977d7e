"""What every benchmark shares: contenders take turns in one run, so that a slow minute slows them all."""

import asyncio
import importlib
import statistics
import time


def interleaved(contenders, rounds=15):
    """The median of what each contender returns, over rounds in which they take turns to go first."""
    samples = [[] for _ in contenders]
    for number in range(rounds + 1):
        for index in sorted(range(len(contenders)), reverse=bool(number % 2)):
            sample = contenders[index]()
            if number:  # the first round warms up
                samples[index].append(sample)
    return [statistics.median(own) for own in samples]


def timed(function, inputs):
    """A contender that calls the function on each input, and gives the microseconds for one."""

    def contender():
        started = time.perf_counter()
        for one in inputs:
            function(one)
        return (time.perf_counter() - started) / len(inputs) * 1e6

    return contender


def timed_async(function, inputs):
    async def contender():
        started = time.perf_counter()
        for one in inputs:
            await function(one)
        return (time.perf_counter() - started) / len(inputs) * 1e6

    return lambda: asyncio.run(contender())


def row(work, beside, ours_us, peer_us, at_least=None):
    """`ratio` is the peer's time over ours, and `at_least` the ratio aimed for."""
    ratio = peer_us / ours_us
    target = None if at_least is None else f"{at_least:g}x faster" if at_least >= 1 else f"at most {1 / at_least:.3g}x"
    holds = None if at_least is None else ratio >= at_least
    times = {"ours_us": ours_us, "peer_us": peer_us, "ratio": ratio}
    return {"work": work, "beside": beside, **times, "at_least": at_least, "target": target, "holds": holds}


def figure(work, microseconds):
    """A time that has nothing beside it."""
    return {"work": work, "ours_us": microseconds}


def run_part(name):
    return importlib.import_module(f"benchmarks.{name}").run()


def show(rows):
    for one in rows:
        if "ratio" not in one:
            print(f"{one['work']:<52}{one['ours_us']:>12,.1f} µs")
            continue
        verdict = {True: "holds", False: "MISSED", None: ""}[one["holds"]]
        times = f"{one['ours_us']:>12,.1f} µs {one['peer_us']:>12,.1f} µs {one['ratio']:>7.2f}x"
        print(f"{one['work']:<52}{times}  {one['target'] or '':<14}{verdict:<7} {one['beside']}")
