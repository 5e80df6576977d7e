"""For each tool, its outcomes over time as stacked bars, and the rules that refuse most."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import ModuleType

from callward.console import describe
from callward.journal import history
from callward.journal.calls import DAY, HOUR
from callward.journal.store import Store

PERIODS = {"24h": (HOUR, 24), "7d": (DAY, 7), "30d": (DAY, 30)}
"""The span of one bar, and how many bars."""
_MOST_RULES = 4


class Period:
    """It ends with the hour or the day that is under way."""

    def __init__(self, name: str, now: float, words: ModuleType) -> None:
        self.name = name
        self.span, self.bars = PERIODS[name]
        self.start = (int(now) // self.span - self.bars + 1) * self.span
        zone, form = (None, words.HOUR) if self.span == HOUR else (UTC, words.DAY)
        starts = range(self.start, self.start + self.bars * self.span, self.span)
        self.labels = [datetime.fromtimestamp(start, zone).strftime(form) for start in starts]


@dataclass(slots=True)
class Chart:
    guard: str
    tool: str
    statuses: Counter[str] = field(default_factory=Counter)
    refusals: Counter[tuple[str, str]] = field(default_factory=Counter)
    top: int = 0
    """The height of the scale, in calls. Shapes are drawn in calls, ten units to a bar."""
    shapes: dict[str, str] = field(default_factory=dict)
    captions: list[str] = field(default_factory=list)

    @property
    def refusing(self) -> list[tuple[tuple[str, str], int]]:
        return self.refusals.most_common(_MOST_RULES)

    def draw(self, store: Store, period: Period, words: ModuleType) -> None:
        counts: dict[str, list[tuple[int, int]]] = {status: [] for status in words.STATUSES}
        for status, start, calls in history.series(store, self.guard, self.tool, None, period.span, period.start):
            if (bar := (start - period.start) // period.span) < period.bars:
                counts[status].append((bar, calls))
        heights, self.captions = [0] * period.bars, list(period.labels)
        for status, bars in counts.items():
            shape, name = "", words.STATUSES[status]
            for bar, calls in bars:
                shape += f"M{bar * 10 + 1} -{heights[bar]}h8v-{calls}h-8z"
                heights[bar] += calls
                self.captions[bar] += f" · {name} {calls}"
            if shape:
                self.shapes[status] = shape
        self.top = _round_up(max(heights))


def tools(store: Store, guard: str | None, period: Period) -> list[Chart]:
    """Busiest first, and not yet drawn."""
    found: dict[tuple[str, str], Chart] = {}
    for kind, calls in history.totals(store, {"guard": guard}, period.start).items():
        chart = found.get(kind[:2]) or found.setdefault(kind[:2], Chart(kind.guard, kind.tool))
        chart.statuses[kind.status] += calls
        if kind.status == "refused":
            chart.refusals[kind.reason, describe.broken_rule(kind)] += calls
    return sorted(found.values(), key=lambda chart: (-chart.statuses.total(), chart.guard, chart.tool))


def _round_up(height: int) -> int:
    """To a round, even number, so that the scale's middle is whole."""
    unit: int = 10 ** (len(str(height)) - 1)
    tops = (unit * fifths // 5 for fifths in (5, 6, 8, 10, 15, 20, 25, 30, 40, 50))
    return next(top for top in tops if top >= max(height, 2) and top % 2 == 0)
