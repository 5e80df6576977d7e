"""Optional parts of the package, and what to say when one is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message gives the command that installs it."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports that the named extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] == "callward":
            raise
        raise MissingExtraError(
            f"This needs Callward's {extra!r} extra ({error}). In Callward's folder, run: pip install \".[{extra}]\"",
            name=error.name,
        ) from error
