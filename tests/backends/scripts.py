import subprocess
import sys
from pathlib import Path
from textwrap import dedent


def output_of(script):
    """Runs a script in a new interpreter, which must end by itself, cleanly."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", dedent(script)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=Path(__file__).parents[2])
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout.strip()
