"""The console's pages, and the decisions that are made on them."""

import time
from collections.abc import Mapping
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from callward.console import charts, describe
from callward.console.access import Access
from callward.console.decisions import DECISIONS, question
from callward.console.rendering import language_of, render
from callward.console.words import LANGUAGES
from callward.contract.errors import DecisionError
from callward.engine.operations.records import Record
from callward.journal import history
from callward.journal.history import Place
from callward.outcome.display import visible
from callward.outcome.terms import Reason
from callward.runtime.operator import Desk

Form = Mapping[str, str]

INBOX_PAGE, LOG_PAGE, TOOLS_PAGE = 20, 50, 8
_NAME_COOKIE = "callward_name"
_LONGEST_NAME = 80


class Pages:
    def __init__(self, desk: Desk, access: Access, by: str) -> None:
        self._desk, self._store, self._access, self._by = desk, desk.journal.store, access, by

    def inbox(self, request: Request) -> Response:
        after = request.query_params.get("after", "")
        records = self._desk.waiting(INBOX_PAGE + 1, after)
        more = len(records) > INBOX_PAGE
        return self._render(request, "inbox", records=records[:INBOX_PAGE], more=more, after=after)

    def operation(self, request: Request) -> Response:
        return self._render(request, "operation", record=self._find(request), notice=None)

    def decide(self, request: Request, form: Form) -> Response:
        words, record, decision = _words(request), self._find(request), form.get("decision", "")
        if decision not in DECISIONS:
            raise HTTPException(400, "bad_request")
        try:
            if form.get("question") != question(record):
                raise DecisionError
            note = form.get("note", "").replace("\r\n", "\n").strip()
            by = f"{self._name(request)} (console)"
            record = DECISIONS[decision](self._desk, record.id, by=by, note=note, sends=record.sends)
            status, notice = 200, words.DECIDED[decision]
        except DecisionError:
            record = self._find(request)
            status, notice = 409, _too_late(record, words)
        if request.headers.get("accept") == "application/json":
            return JSONResponse({"notice": notice}, status)
        return self._render(request, "operation", status, record=record, notice=notice, decided=status == 200)

    def tools(self, request: Request) -> Response:
        words, asked = _words(request), request.query_params
        name, skip = asked.get("period", "24h"), asked.get("skip", "0")
        if name not in charts.PERIODS or not skip.isdecimal() or len(skip) > 9:
            raise HTTPException(400, "bad_request")
        period, end = charts.Period(name, time.time(), words), int(skip) + TOOLS_PAGE
        found = charts.tools(self._store, self._desk.guard, period)
        shown = found[int(skip) : end]
        for chart in shown:
            chart.draw(self._store, period, words)
        several, further = len({one.guard for one in found}) > 1, end if len(found) > end else None
        return self._render(
            request, "tools", charts=shown, several=several, further=further, period=period, periods=charts.PERIODS
        )

    def log(self, request: Request) -> Response:
        asked = request.query_params
        only = {name: asked[name] for name in ("guard", "tool", "status", "reason", "caller") if asked.get(name)}
        try:
            before = Place(float(asked["at"]), int(asked["seq"]) % 2**63) if "at" in asked else history.END
        except (KeyError, ValueError):
            raise HTTPException(400, "bad_request") from None
        within = {**only, "guard": self._desk.guard or only.get("guard")}
        calls = history.latest_calls(self._store, within, LOG_PAGE + 1, before=before)
        older = urlencode(only | calls[-2].place._asdict()) if len(calls) > LOG_PAGE else None
        return self._render(request, "log", calls=calls[:LOG_PAGE], only=only, older=older, reasons=list(Reason))

    def rename(self, request: Request, form: Form) -> Response:
        back = form.get("back", "")
        root = f"{self._access.root}/"
        response = RedirectResponse(back if back.startswith(root) else root, 303)
        self._access.remember(response, _NAME_COOKIE, quote(form.get("name", "").strip()[:_LONGEST_NAME]))
        return response

    def _name(self, request: Request) -> str:
        return unquote(request.cookies.get(_NAME_COOKIE, "")).strip() or self._by

    def _find(self, request: Request) -> Record:
        try:
            return self._desk.find(request.path_params["id"])
        except DecisionError:
            raise HTTPException(404) from None

    def _render(self, request: Request, page: str, status: int = 200, **values: Any) -> Response:
        about = {"guard": self._desk.guard, "address": self._store.address, "by": self._name(request)}
        return render(request, f"{page}.html", status, page=page, root=self._access.root, **about, **values)


def _words(request: Request) -> ModuleType:
    return LANGUAGES[language_of(request)]


def _too_late(record: Record, words: ModuleType) -> str:
    if describe.why_it_waits(record, words):
        return str(words.PAGE["moved_on"])
    by = next((event.get("by") for event in reversed(record.timeline) if event["event"] == record.state), None)
    sentence = words.PAGE["too_late_by" if by else "too_late"]
    return visible(sentence.format(state=words.STATES[describe.standing(record)], by=by))
