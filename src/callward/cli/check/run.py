"""Takes each row of a calls file through the guard's checks."""

import sys
from io import BufferedReader
from pathlib import Path
from time import monotonic

from callward.cli.check.contracts import load_guard
from callward.cli.check.expectation import is_met
from callward.cli.check.progress import Progress
from callward.cli.check.report import JsonLines, Report, Table
from callward.cli.check.rows import UnusableCalls, lines, read_row
from callward.contract.caller import Caller
from callward.guard import Guard
from callward.outcome.display import visible

_NOBODY = Caller("cli")


def check_file(contracts: Path, calls: str, as_json: bool) -> int:
    """Prints the report, and gives the exit code."""
    source = "standard input" if calls == "-" else calls
    with load_guard(contracts) as guard:
        for name, tool in guard._engine.tools.items():
            if tool.flaw:
                _complain(f"{contracts}: Calls to {name} cannot be checked. {tool.flaw}")
        report = JsonLines() if as_json else Table(guard._engine.tools)
        try:
            with _open(calls) as file:
                _check_rows(guard, file, report, source)
            if not report.calls:
                raise UnusableCalls("No row is a call." if report.bad_rows else "There are no calls in it.")
        except UnusableCalls as error:
            _complain(f"{source}: {error}")
            return 2
    sys.stdout.flush()
    print(report.summary() if as_json else f"\n{report.summary()}", file=sys.stderr if as_json else sys.stdout)
    return 1 if report.failing_lines else 0


def _open(calls: str) -> BufferedReader:
    try:
        return open(0 if calls == "-" else calls, "rb", closefd=calls != "-")
    except OSError as error:
        raise UnusableCalls(f"The file cannot be read: {error.strerror}.") from None


def _check_rows(guard: Guard, file: BufferedReader, report: Report, source: str) -> None:
    usual_caller = guard.caller or _NOBODY
    progress = Progress(file)
    try:
        for number, line in lines(file):
            if monotonic() >= progress.due:
                progress.show(number)
            try:
                name, arguments, caller, expectation = read_row(line)
            except ValueError as error:
                report.bad_row(number, str(error))
                if not sys.stdout.isatty():
                    progress.clear()
                    _complain(f"{source}, line {number}: {error}")
                continue
            outcome = guard.check(name, arguments, caller or usual_caller)
            met = outcome.reason is None if expectation is None else is_met(expectation, outcome)
            report.outcome(number, outcome, expectation, met)
    finally:
        progress.clear()


def _complain(message: str) -> None:
    print("callward:", visible(message), file=sys.stderr)
