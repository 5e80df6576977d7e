"""A guard that is named after a path loses its operations when a deploy points a symbolic link elsewhere."""

import os
from collections.abc import Iterator
from pathlib import Path

from callward.contract.errors import ContractError

_DEPLOY_LINKS = ("current", "live", "latest")


def require_fixed(path: str | os.PathLike[str], name: str) -> None:
    """`name` is the one that the guard would take from this path."""
    if link := next(_links_to(Path(path)), None):
        raise ContractError(
            f"The contract file needs a `name`. Without one its operations are kept under a path that the link {link} "
            f"leads to, and would be forgotten when that moves. To keep those so far, add this line: name: {name!r}"
        )


def _links_to(path: Path) -> Iterator[Path]:
    written = _working_folder() / path
    # A link at the top, as /tmp and /var are on macOS, is the system's own.
    yield from (step for step in (written, *written.parents) if len(step.parts) > 2 and os.path.islink(step))
    # A service manager leaves no trace of the link that it followed, so look where deploy tools put theirs.
    real = Path(os.path.realpath(path))
    folders = (real, *real.parents)
    for link in (folder / name for folder in folders[1:] for name in _DEPLOY_LINKS):
        if os.path.islink(link) and Path(os.path.realpath(link)) in folders:
            yield link


def _working_folder() -> Path:
    """As the shell entered it. The system gives it with its links resolved."""
    entered, real = os.environ.get("PWD", ""), os.getcwd()
    return Path(entered if os.path.isabs(entered) and os.path.realpath(entered) == real else real)
