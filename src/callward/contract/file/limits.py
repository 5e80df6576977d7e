"""The limits on what a file may hold, and the error for a file that cannot be read as data."""

MAX_DEPTH = 64
MAX_VALUES = 1_000_000
TOO_DEEP = f"The file is nested more than {MAX_DEPTH} levels deep. Flatten it, with $ref in a schema."


class BadDocument(Exception):
    def __init__(self, advice: str, line: int | None = None) -> None:
        super().__init__(advice)
        self.line = line
