"""What to say when a framework is not installed, or is a version that lacks a name which its adapter needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


@contextmanager
def importing(extra: str, *packages: str) -> Iterator[None]:
    """Wraps an adapter's imports. `packages` are those that its extra installs."""
    try:
        yield
    except ImportError as error:
        if (error.name or "").partition(".")[0] == "callward":
            raise
        if all(map(find_spec, packages)):
            advice = f"Callward's {extra!r} adapter does not fit the installed version of its framework ({error}). "
            advice += "Upgrade Callward, or go back to an earlier version of the framework."
        else:
            advice = f"This needs Callward's {extra!r} extra ({error}). "
            advice += f'In Callward\'s folder, run: pip install ".[{extra}]"'
        raise ImportError(advice, name=error.name) from error


def require(owner: type, name: str) -> None:
    """For a private attribute, so that its loss is found at set-up and not in the middle of a write."""
    if not hasattr(owner, name) and name not in getattr(owner, "__dataclass_fields__", ()):
        raise ImportError(f"{owner.__qualname__} has no {name!r}", name=owner.__module__)
