"""
The server's half of a PostgreSQL transaction: one function, made from the SQL in `tables.py`.

It is given proposals, each `[finds, the rows that were assumed, saves]`. Under the locks it runs the finds,
and runs the saves only if it found what was assumed. It answers `[its time, [[place, the rows found instead]]]`, or
`[its time, null]` if the time that was assumed is not its own.
"""

from collections.abc import Iterable
from hashlib import sha256
from itertools import count
from re import sub
from typing import Any

from callward.journal import tables

LOCK_SPACE = 0x43575244
NUMBERS = {sql: number for number, sql in enumerate(tables.FINDS + tables.SAVES)}


def rows_as_text(rows: Iterable[Any]) -> list[str]:
    return [f"{overtaken}{body}" for _, body, overtaken in rows]


def rows_from_text(texts: list[str]) -> list[Any]:
    """A record's first place in the list stands in for its number."""
    places: dict[str, int] = {}
    return [(places.setdefault(text[1:], len(places)), text[1:], int(text[0])) for text in texts]


def _cases(statements: Iterable[str], template: str) -> str:
    def bound(sql: str) -> str:
        places = count(1)
        return sub(r"\?", lambda _: f"(step ->> {next(places)})", sql)

    cases = (f"WHEN {NUMBERS[sql]} THEN {template.format(bound(sql))};" for sql in statements)
    return f"CASE CAST(step -> 0 AS INTEGER) {' '.join(cases)} END CASE;"


_GATHER = (
    "hits := hits || ARRAY(SELECT overtaken || body FROM ({}) AS hit (seq, body, overtaken) ORDER BY seq, overtaken)"
)
# The server keeps a function's plans, which no pooler can upset. They must suit a table that has since grown.
_DEFINITION = f"""(proposals JSONB, locks INTEGER[], assumed FLOAT, slack FLOAT, durable BOOLEAN) RETURNS TEXT
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET lock_timeout = '8s' AS $$
DECLARE
    stripe INTEGER; clock FLOAT; proposal JSONB; step JSONB; hits TEXT[]; setting TEXT; refused JSONB[];
BEGIN
    IF durable = (current_setting('synchronous_commit') = 'off') THEN
        setting := set_config('synchronous_commit', CASE WHEN durable THEN 'on' ELSE 'off' END, TRUE);
    END IF;
    FOREACH stripe IN ARRAY locks LOOP
        setting := pg_advisory_xact_lock({LOCK_SPACE}, stripe);
    END LOOP;
    clock := date_part('epoch', clock_timestamp());
    IF clock NOT BETWEEN assumed AND assumed + slack THEN
        RETURN json_build_array(clock, NULL);
    END IF;
    FOR place IN 0 .. jsonb_array_length(proposals) - 1 LOOP
        proposal := proposals -> place;
        hits := '{{}}';
        FOR nth IN 0 .. jsonb_array_length(proposal -> 0) - 1 LOOP
            step := proposal -> 0 -> nth;
            {_cases(tables.FINDS, _GATHER)}
        END LOOP;
        IF to_jsonb(hits) <> proposal -> 1 THEN
            refused := refused || jsonb_build_array(place, hits);
            CONTINUE;
        END IF;
        FOR nth IN 0 .. jsonb_array_length(proposal -> 2) - 1 LOOP
            step := proposal -> 2 -> nth;
            {_cases(tables.SAVES, "{}")}
        END LOOP;
    END LOOP;
    RETURN json_build_array(date_part('epoch', clock_timestamp()), COALESCE(refused, '{{}}'));
END $$"""

# Named for its text, so that two releases can share a journal.
NAME = f"callward_commit_{sha256(_DEFINITION.encode()).hexdigest()[:12]}"
CREATE = f"CREATE OR REPLACE FUNCTION {NAME} {_DEFINITION}"
CALL = f"SELECT {NAME}(?, ?, ?, ?, ?)"
