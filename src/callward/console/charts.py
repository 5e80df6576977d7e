"""Calls over time as stacked bars, and each tool's commonest troubles."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import ModuleType
from typing import NamedTuple

from callward.console import describe
from callward.journal.calls import DAY, HOUR, Kind

PERIODS = {"24h": (HOUR, 24), "7d": (DAY, 7), "30d": (DAY, 30)}
"""The span of one bar, and how many bars."""
_MOST_REASONS = 5


class Period:
    """It ends with the hour or the day that is under way."""

    def __init__(self, name: str, now: float, words: ModuleType) -> None:
        self.name = name
        self.span, self.bars = PERIODS[name]
        self.start = (int(now) // self.span - self.bars + 1) * self.span
        self.since = datetime.fromtimestamp(self.start).isoformat(timespec="minutes")
        """Its start, as the log's filter takes it."""
        zone, form = (None, words.HOUR) if self.span == HOUR else (UTC, words.DAY)
        starts = range(self.start, self.start + self.bars * self.span, self.span)
        self.labels = [datetime.fromtimestamp(start, zone).strftime(form) for start in starts]


class Bars(NamedTuple):
    top: int
    """The height of the scale, in calls. Shapes are drawn in calls, ten units to a bar."""
    shapes: dict[str, str]
    captions: list[str]


@dataclass(slots=True)
class Outcomes:
    """One tool's."""

    guard: str
    tool: str
    statuses: Counter[str] = field(default_factory=Counter)
    troubles: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """By status, reason and rule."""
    bars: Bars | None = None

    @property
    def failing(self) -> float:
        """The share of its calls that failed or ended in doubt."""
        return (self.statuses["failed"] + self.statuses["unknown"]) / self.statuses.total()

    @property
    def reasons(self) -> list[tuple[tuple[str, str, str], int]]:
        """The commonest. Failures come first, so that no number of refusals hides them."""
        return sorted(self.troubles.most_common(), key=lambda one: one[0][0] == "refused")[:_MOST_REASONS]


def tools(totals: Mapping[Kind, int]) -> list[Outcomes]:
    """Those that fail most often come first, and then the busiest. None is drawn yet."""
    found: dict[tuple[str, str], Outcomes] = {}
    for kind, calls in totals.items():
        own = found.get(kind[:2]) or found.setdefault(kind[:2], Outcomes(kind.guard, kind.tool))
        own.statuses[kind.status] += calls
        if kind.reason:
            own.troubles[kind.status, kind.reason, describe.broken_rule(kind)] += calls
    return sorted(found.values(), key=lambda one: (-one.failing, -one.statuses.total(), one.guard, one.tool))


def bars(counts: Iterable[tuple[str, int, int]], names: Mapping[str, str], period: Period) -> Bars:
    """Each count is a layer, a time and a number of calls. `names` has the layers from the bottom up."""
    layers = {layer: [0] * period.bars for layer in names}
    for layer, start, calls in counts:
        if 0 <= (bar := (start - period.start) // period.span) < period.bars:
            layers[layer][bar] += calls
    heights, captions, shapes = [0] * period.bars, list(period.labels), dict[str, str]()
    for layer, own in layers.items():
        name, shape = names[layer], ""
        for bar, calls in enumerate(own):
            if calls:
                shape += f"M{bar * 10 + 1} -{heights[bar]}h8v-{calls}h-8z"
                heights[bar] += calls
                captions[bar] += f" · {name} {calls}"
        if shape:
            shapes[layer] = shape
    return Bars(_round_up(max(heights)), shapes, captions)


def _round_up(height: int) -> int:
    """To a round, even number, so that the scale's middle is whole."""
    unit: int = 10 ** (len(str(height)) - 1)
    tops = (unit * fifths // 5 for fifths in (5, 6, 8, 10, 15, 20, 25, 30, 40, 50))
    return next(top for top in tops if top >= max(height, 2) and top % 2 == 0)
