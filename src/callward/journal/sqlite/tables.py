"""
Where SQLite departs from `tables.py`: running records have one index to themselves.

They are few and soon change, and each index that a write touches is a page to log and sync. It would not suit
PostgreSQL, where a lane's finished writes stay in such an index for as long as any transaction is open.
"""

import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from callward.journal import tables
from callward.journal.tables import BY_KEY_OR_RECEIPT, OVERTAKEN, SELECT

SPELLING = {"serial": "INTEGER PRIMARY KEY", "time": "REAL", "keyed": "WITHOUT ROWID"}

MIGRATIONS = {
    2: (
        *(f"DROP INDEX callward_{name}" for name in ("same", "thread", "unsettled")),
        "CREATE INDEX callward_running ON callward_operations (lane, same, thread) WHERE state = 'running'",
        "CREATE INDEX callward_same ON callward_operations (same) WHERE live = 1 AND state <> 'running'",
        """CREATE INDEX callward_thread ON callward_operations (thread, updated)
            WHERE live = 1 AND state <> 'running' AND sent IS NOT NULL""",
        # For each `IN`, SQLite would build a temporary table at each save.
        """CREATE INDEX callward_unsettled ON callward_operations (seq)
            WHERE (state = 'awaiting' OR state = 'unknown' OR state = 'paused')""",
    )
}

# Parameters are numbered as in the statements that these stand in for. A plain `?` takes the next number.
_AT_REST = "live = 1 AND state <> 'running'"
_RECENT = f"{_AT_REST} AND updated >= ?8 AND sent IS NOT NULL"
_RELATED = f"""
    SELECT seq, body, {OVERTAKEN} FROM callward_operations earlier WHERE same = ?1 AND {_AT_REST}
    UNION ALL {BY_KEY_OR_RECEIPT}
    UNION ALL {SELECT} WHERE thread = ?6 AND {_RECENT}
    UNION ALL {SELECT} WHERE thread = ?7 AND {_RECENT}
    UNION ALL SELECT seq, body, same = ?1 AND {OVERTAKEN} FROM callward_operations earlier INDEXED BY callward_running
        WHERE lane = ?7 AND state = 'running'
            AND (same = ?1 OR (thread = ?6 OR thread = ?7) AND updated >= ?8 AND (worker <> ?9 OR until <= ?10))"""
_ON_PAGE = "seq > COALESCE((SELECT seq FROM callward_operations WHERE id = ?3), 0) AND guard = COALESCE(?4, guard)"
_UNSETTLED = f"""
    {SELECT} WHERE (state = 'awaiting' OR state = 'unknown' OR state = 'paused') AND {_ON_PAGE}
        AND CASE state WHEN 'unknown' THEN TRUE WHEN 'awaiting' THEN until > ?1 ELSE until <= ?2 END
    UNION ALL {SELECT} INDEXED BY callward_running WHERE state = 'running' AND until <= ?2 AND {_ON_PAGE}
    ORDER BY seq LIMIT ?5"""


def _unnumbered(sql: str) -> tuple[str, Callable[[Sequence[Any]], Sequence[Any]]]:
    """The statement with plain `?`, and what lays out its values. Early Python 3.12 warns of numbered parameters."""
    places: list[int] = []
    for number in re.findall(r"\?(\d*)", sql):
        places.append(int(number) - 1 if number else max(places) + 1)
    return re.sub(r"\?\d+", "?", sql), itemgetter(*places)


_STAND_INS = {tables.RELATED: _unnumbered(_RELATED), tables.UNSETTLED: _unnumbered(_UNSETTLED)}


def respelt(sql: str, values: Sequence[Any]) -> tables.Statement:
    if stand_in := _STAND_INS.get(sql):
        return stand_in[0], stand_in[1](values)
    return sql, values
