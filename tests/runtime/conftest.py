import asyncio
import subprocess
import sys
import textwrap

import pytest

from callward import Guard
from callward.runtime import logs
from tests.support.telemetry import telemetry  # noqa: F401


@pytest.fixture(autouse=True)
def no_earlier_warnings():
    logs._quiet_until.clear()


@pytest.fixture
def guard():
    with Guard("shop") as guard:
        yield guard


@pytest.fixture(params=["sync", "async"])
def call(request):
    """`call(guard, ...)` is `guard.call(...)` or `guard.acall(...)`."""
    if request.param == "sync":
        return lambda guard, *args, **named: guard.call(*args, **named)
    return lambda guard, *args, **named: asyncio.run(guard.acall(*args, **named))


@pytest.fixture
def script(tmp_path):
    """Runs its parts as one program, in a process of its own."""

    def run(*parts, code=0):
        program = "\n".join(map(textwrap.dedent, parts))
        result = subprocess.run(
            [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=90
        )
        assert result.returncode == code, result.stderr
        return result

    return run
