"""Progress on standard error, for runs long enough to need it."""

import os
import sys
from io import BufferedReader
from time import monotonic

_QUIET_START = 2.0
_ON_A_TERMINAL = 0.25
_IN_A_LOG = 5.0


class Progress:
    def __init__(self, file: BufferedReader) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size if file.seekable() else 0
        self._redraws = sys.stderr.isatty()
        self._shown = 0
        # Rows that scroll by on a terminal are their own sign of progress.
        self.due = float("inf") if sys.stdout.isatty() else monotonic() + _QUIET_START

    def show(self, line: int) -> None:
        text = f"Checking line {line:,}"
        if self._size:
            text += f" ({min(self._file.tell() / self._size, 1):.0%})"
        print(text, end="\r" if self._redraws else "\n", file=sys.stderr, flush=True)
        self._shown = len(text) if self._redraws else 0
        self.due = monotonic() + (_ON_A_TERMINAL if self._redraws else _IN_A_LOG)

    def clear(self) -> None:
        if self._shown:
            print(" " * self._shown, end="\r", file=sys.stderr, flush=True)
            self._shown = 0
