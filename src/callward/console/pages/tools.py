"""Each tool's outcomes over a period."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from callward.console import charts
from callward.console.visit import Visit
from callward.journal import history

PAGE = 8


def show(visit: Visit) -> Response:
    period, skip = period_of(visit, "24h"), visit.asked.get("skip", "0")
    if not skip.isdecimal() or len(skip) > 9:
        raise HTTPException(400, "bad_request")
    found, start = charts.tools(history.totals(visit.store, visit.bounds, period.start)), int(skip)
    shown = found[start : start + PAGE]
    for tool in shown:
        counts = history.series(visit.store, tool.guard, tool.tool, visit.visitor.tenant, period.span, period.start)
        tool.bars = charts.bars(counts, visit.words.STATUSES, period)
    skips = {"previous": max(start - PAGE, 0)} if start else {}
    skips |= {"next": start + PAGE} if len(found) > start + PAGE else {}
    links = {name: f"?period={period.name}&skip={number}" for name, number in skips.items()}
    return visit.render("tools", tools=shown, several=len({one.guard for one in found}) > 1, links=links, period=period)


def period_of(visit: Visit, default: str) -> charts.Period:
    if (name := visit.asked.get("period", default)) not in charts.PERIODS:
        raise HTTPException(400, "bad_request")
    return charts.Period(name, visit.now, visit.words)
