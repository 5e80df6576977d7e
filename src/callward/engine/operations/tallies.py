"""
What a limit has counted. A tally is a running total, and within a window also one entry for each share of it.

Each share is subtracted once, when it has left the window, so a decision costs the same however many there are.
The total is stored as `[sum, when it began]`, and a share as `[when it was taken, amount, when its total began]`.
"""

from collections.abc import Iterator
from decimal import Context, Decimal

from callward.engine.operations.finds import Between, Find, Named
from callward.engine.operations.records import Share
from callward.engine.operations.transactions import Entry, View

EXACT = Context(prec=300)
_TOTAL, _SHARES = "total", "s"
_PAGES = (4, 256, 16_384, None)


class Tally:
    def __init__(self, guard: str, scope: str, window: float | None, keep: float | None) -> None:
        """With no window, `keep` is for how long the total outlives its last change. None is for ever."""
        self.guard, self.scope, self.window, self.keep = guard, scope, window, keep
        self._total_find = total = Named(scope, (_TOTAL,), locks=True)
        self.finds: tuple[Find, ...] = (total, self._oldest(_PAGES[0])) if window else (total,)

    def used(self, view: View) -> Decimal:
        if not (total := self._total(view)):
            return Decimal()
        used = Decimal(total.value[0])
        for share in self._lapsed(view):
            used = EXACT.subtract(used, Decimal(share.value[1]))
        return used

    def time_until_freed(self, view: View, amount: Decimal) -> float | None:
        """When that much will have left the window."""
        for share in self._shares(view):
            wait: float = share.value[0] + self.window - view.now
            if wait > 0 and (amount := EXACT.subtract(amount, Decimal(share.value[1]))) <= 0:
                return wait
        return None

    def take(self, view: View, amount: Decimal, taker: str) -> Share:
        now, life, name = view.now, self.window or self.keep, f"{_SHARES}{view.now:020.6f}:{taker}"
        total = self._total(view)
        # If the clock has stepped back, an earlier share is the last to leave the window.
        due = life and max(now + life, (total and total.due) or 0)
        began = total.value[1] if total else now
        view.put(Entry(self.guard, self.scope, _TOTAL, [str(EXACT.add(self.used(view), amount)), began], due))
        if self.window:
            for share in self._lapsed(view):
                view.delete(self.scope, share.name)
            # By then either a later call has subtracted it, or the total has lapsed too.
            view.put(Entry(self.guard, self.scope, name, [now, str(amount), began], now + 2 * self.window))
        return Share(scope=self.scope, name=name, amount=str(amount), window=self.window, keep=self.keep, began=began)

    def give_back(self, view: View, share: Share) -> None:
        """Only if it is still part of the total: it may have left the window, or its total may have lapsed."""
        total = self._total(view)
        if not total or total.value[1] != share["began"]:
            return
        if not self.window or view.entries(Named(self.scope, (share["name"],), locks=True)):
            rest = EXACT.subtract(Decimal(total.value[0]), Decimal(share["amount"]))
            view.put(Entry(self.guard, self.scope, _TOTAL, [str(rest), share["began"]], total.due))
            view.delete(self.scope, share["name"])

    def _total(self, view: View) -> Entry | None:
        found = view.entries(self._total_find)
        return found[0] if found else None

    def _lapsed(self, view: View) -> Iterator[Entry]:
        for share in self._shares(view):
            if share.value[0] + self.window > view.now:
                return
            yield share

    def _shares(self, view: View) -> Iterator[Entry]:
        """Oldest first. It reads more only as they are needed."""
        if not (self.window and (total := self._total(view))):
            return
        seen = 0
        for limit in _PAGES:
            page = view.entries(self._oldest(limit))
            # The share of a total that has lapsed shows again if the clock steps back.
            yield from (share for share in page[seen:] if share.value[2] == total.value[1])
            if (seen := len(page)) != limit:
                return

    def _oldest(self, limit: int | None) -> Between:
        return Between(self.scope, _SHARES, _TOTAL, limit, locks=True)


def tally_of(guard: str, share: Share) -> Tally:
    return Tally(guard, share["scope"], share["window"], share["keep"])
