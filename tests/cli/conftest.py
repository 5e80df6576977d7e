import json
import sys
from types import SimpleNamespace

import pytest

from callward import cli


@pytest.fixture
def callward(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["callward", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        out, err = capsys.readouterr()
        rows = [json.loads(line) for line in out.splitlines()] if "--json" in words else None
        return SimpleNamespace(code=stopped.value.code, out=out, err=err, rows=rows)

    return run
