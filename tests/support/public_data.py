"""The public data sets that sit beside the repository. A test that needs one skips without it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3] / "shared" / "data"


def public_data(name):
    if not (ROOT / name).exists():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return ROOT / name
