"""python -m simulator --seeds 1000000, or python -m simulator --replay SEED."""

import os
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError
from concurrent.futures import ProcessPoolExecutor

from simulator.running import Tally, replay, run_seeds
from simulator.world import FAULTS

_BATCH = 1000
_MOST_SHOWN = 20


def main() -> int:
    parser = ArgumentParser(prog="python -m simulator", description="Runs Callward's engine under seeded faults.")
    parser.add_argument("--seeds", type=_positive, default=10_000, help="how many runs (default: %(default)s)")
    parser.add_argument("--start", type=int, default=0, help="the first seed (default: %(default)s)")
    parser.add_argument("--processes", type=_positive, default=os.cpu_count(), help="default: one for each core")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print this seed's trace")
    options = parser.parse_args()
    if options.replay is not None:
        trace, violation = replay(options.replay)
        print(*trace, f"Violation: {violation}" if violation else "No violation.", sep="\n")
        return int(bool(violation))

    seeds, tally, started = range(options.start, options.start + options.seeds), Tally(), time.monotonic()
    with ProcessPoolExecutor(options.processes) as pool:
        for part in pool.map(run_seeds, (seeds[at : at + _BATCH] for at in range(0, len(seeds), _BATCH))):
            tally.add(part)
            if sys.stderr.isatty():
                print(f"{tally.runs:,} runs, {len(tally.violations):,} violations", end="\r", file=sys.stderr)
    _report(tally, time.monotonic() - started)
    return int(bool(tally.violations))


def _report(tally: Tally, seconds: float) -> None:
    for event in sorted({*tally.seen, *FAULTS}):
        print(f"{tally.seen[event]:>12,}  {event}")
    for seed, violation in list(tally.violations.items())[:_MOST_SHOWN]:
        print(f"seed {seed}: {violation}")
    print(f"{tally.runs:,} runs in {seconds:.0f} s: {len(tally.violations):,} with a violation.")
    if tally.violations:
        print(f"To see one: python -m simulator --replay {next(iter(tally.violations))}")


def _positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("it must be 1 or more")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
