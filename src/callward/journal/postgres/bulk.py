"""Runs one of the journal's statements for many rows of parameters at once. The rows travel as one JSON array."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from callward.engine.operations.finds import Find
from callward.journal.encoding import encode
from callward.journal.searches import select
from callward.journal.store import Statement, Write

CLOCK = "date_part('epoch', clock_timestamp())"
SET_NOW = f"SELECT CAST(set_config('callward.now', CAST({CLOCK} AS TEXT), TRUE) AS FLOAT)"

_INSERT = re.compile(r"INSERT INTO (\w+) \(([^)]+)\) VALUES \([?, ]+\)(\s+ON CONFLICT[^?]+)")


class _Now(float):
    """Stands for the time that `SET_NOW` will give, which is not known when the reads are sent."""


_NOW = _Now()
_PARAMETERS = {
    _Now: "CAST(current_setting('callward.now') AS FLOAT)",
    float: "CAST(given ->> {} AS FLOAT)",
    int: "CAST(given ->> {} AS BIGINT)",
}


def reads(finds: Iterable[Find]) -> list[tuple[Statement, list[Find]]]:
    """Each statement, with the finds that it serves. Its rows start with their find's place among those, from 1."""
    groups: dict[tuple[Any, ...], dict[Find, Any]] = {}
    for find in finds:
        sql, values = select(find, _NOW)
        groups.setdefault((sql, *map(type, values)), {})[find] = values
    return [((_for_each(*kind), (encode(list(alike.values())),)), list(alike)) for kind, alike in groups.items()]


def writes(statements: Iterable[Write]) -> Iterator[Statement]:
    """Only inserts are joined up. A joined delete could be planned as a scan, and would lock rows in any order."""
    for sql, rows in statements:
        if insert := _insert_each(sql):
            yield insert[0], (encode([dict(zip(insert[1], row, strict=True)) for row in rows]),)
        else:
            yield from ((sql, row) for row in rows)


@lru_cache(maxsize=256)
def _for_each(sql: str, *types: type) -> str:
    parameters = (_PARAMETERS.get(kind, "(given ->> {})").format(place) for place, kind in enumerate(types))
    # `OFFSET 0` keeps the planner from turning the look-ups into a join.
    return f"""SELECT place, found.* FROM jsonb_array_elements(?) WITH ORDINALITY AS finds (given, place),
        LATERAL (SELECT * FROM ({re.sub("[?]", lambda _: next(parameters), sql)}) one OFFSET 0) found"""


@lru_cache(maxsize=256)
def _insert_each(sql: str) -> tuple[str, list[str]] | None:
    if not (parts := _INSERT.fullmatch(sql)):
        return None
    table, columns, rest = parts.groups()
    rows = f"json_populate_recordset(CAST(NULL AS {table}), ?)"
    return f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {rows} {rest}", columns.split(", ")
