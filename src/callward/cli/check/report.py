"""What `check` prints. Each row goes out as it is judged, so the table's columns have fixed widths."""

import json
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import Any

from callward.cli.check.expectation import Expectation
from callward.engine.tool import Tool
from callward.outcome.display import shortened, visible
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep, Reason

_STAGES = ("format", "schema", "permission", "sources", "rules", "limits")
_IF_USED = ("sources", "limits")
_ASKED_BY: dict[Detail | None, str] = {Detail.UNSOURCED: "sources", Detail.OVER_LIMIT: "limits"}
_ABOUT_AN_EARLIER_WRITE = (Detail.REPEAT, Detail.REWORDED, Detail.AFTER_ERROR)
_WIDEST_TOOL = 40
_MOST_NAMED = 10
_MOST_REMEMBERED = 4096
_to_json = json.JSONEncoder(separators=(",", ":")).encode


class Report(ABC):
    """Counts the rows for the summary. A subclass gives each row its text."""

    def __init__(self) -> None:
        self.unit = "line"
        """What the rows' numbers count."""
        self.drafts = self.approvals = self.bad_rows = self.expected = self.unexpected = 0
        self.refusals: Counter[str] = Counter()
        self.failing_lines: list[int] = []
        self._write = sys.stdout.write
        self._texts: dict[Any, str] = {}

    @property
    def calls(self) -> int:
        return self.drafts + self.refusals.total()

    def outcome(self, line: int, outcome: Outcome, expectation: Expectation | None, met: bool) -> None:
        """`met` says that the row is as expected, or is a draft where it expects nothing."""
        if outcome.reason is None:
            self.drafts += 1
            self.approvals += outcome.next_step is NextStep.AWAIT_APPROVAL
        else:
            self.refusals[outcome.reason] += 1
        if not met:
            self._note_failure(line)
        if expectation is None and outcome.reason is None and not outcome.normalized:
            # Plain drafts of one tool all read alike, and are most of a long file.
            key = (outcome.tool, outcome.locale, outcome.next_step, outcome.detail, outcome.replayed)
            text = self._texts.get(key)
            if text is None:
                text = self._describe(outcome, None, met)
                if len(self._texts) < _MOST_REMEMBERED:
                    self._texts[key] = text
        else:
            if expectation is not None:
                self.expected += met
                self.unexpected += not met
            text = self._describe(outcome, expectation, met)
        self._write(self._numbered(line, text))

    def bad_row(self, line: int, cause: str) -> None:
        self.bad_rows += 1
        self._note_failure(line)
        self._write(self._numbered(line, self._describe_bad_row(cause)))

    def summary(self) -> str:
        refused = f"{self.refusals.total():,} refused"
        if self.refusals:
            refused += f" ({', '.join(f'{reason} {count:,}' for reason, count in self.refusals.most_common())})"
        drafts = _counted(self.drafts, "draft") + (f" ({self.approvals:,} for approval)" if self.approvals else "")
        sentences = [f"{_counted(self.calls, 'call')}: {drafts}, {refused}."]
        if self.expected or self.unexpected:
            sentences.append(f"{self.expected:,} as expected, {self.unexpected:,} not.")
        if self.bad_rows:
            sentences.append(f"{_counted(self.bad_rows, 'row')} could not be read.")
        if self.failing_lines:
            named = ", ".join(map(str, self.failing_lines[:_MOST_NAMED]))
            more = " and later ones" if len(self.failing_lines) > _MOST_NAMED else ""
            sentences.append(f"See {self.unit}{'s' if len(self.failing_lines) > 1 else ''} {named}{more}.")
        return " ".join([*sentences, "No call was run."])

    def _note_failure(self, line: int) -> None:
        if len(self.failing_lines) <= _MOST_NAMED:
            self.failing_lines.append(line)

    @abstractmethod
    def _numbered(self, line: int, text: str) -> str: ...

    @abstractmethod
    def _describe(self, outcome: Outcome, expectation: Expectation | None, met: bool) -> str: ...

    @abstractmethod
    def _describe_bad_row(self, cause: str) -> str: ...


class JsonLines(Report):
    def _numbered(self, line: int, text: str) -> str:
        return f'{{"line":{line},{text}\n'

    def _describe(self, outcome: Outcome, expectation: Expectation | None, met: bool) -> str:
        fields = outcome.to_dict()
        if expectation is not None:
            fields["as_expected"] = met
        return _to_json(fields)[1:]

    def _describe_bad_row(self, cause: str) -> str:
        return _to_json({"status": "bad_row", "error": cause})[1:]


class Table(Report):
    def __init__(self, tools: Mapping[str, Tool]) -> None:
        super().__init__()
        self._tools = tools
        self._width = min(max(map(len, ["tool", *tools])), _WIDEST_TOOL)
        self._stages = tuple(
            stage for stage in _STAGES if stage not in _IF_USED or any(_has(tool, stage) for tool in tools.values())
        )
        self._columns = "".join(f"{{:{max(len(stage), len('refused'))}}}  " for stage in self._stages)
        self._heading = f"  {self._cells('tool', self._stages, 'result')}\n"

    def _numbered(self, line: int, text: str) -> str:
        heading, self._heading = self._heading and f"{self.unit:>7}{self._heading}", ""
        return f"{heading}{line:7}  {text}\n"

    def _describe(self, outcome: Outcome, expectation: Expectation | None, met: bool) -> str:
        result = _result(outcome)
        if expectation is not None:
            wanted = ", ".join(f"{key} {value}" for key, value in expectation.items())
            result = f"{result}; as expected" if met else f"{result}; EXPECTED {wanted}"
        return self._cells(outcome.tool, self._marks(outcome), result)

    def _describe_bad_row(self, cause: str) -> str:
        return self._cells("", ("-",) * len(self._stages), f"bad row: {cause}")

    def _marks(self, outcome: Outcome) -> tuple[str, ...]:
        """`none` keeps a check that the contract does not have from looking like one that was passed."""
        if outcome.stage == "tool":
            return ("-",) * len(self._stages)
        tool = self._tools[outcome.tool]
        marks = ["ok" if _has(tool, stage) else "none" for stage in self._stages]
        if outcome.stage is not None:
            at = self._stages.index(outcome.stage)
            marks[at:] = ["unsure" if outcome.reason is Reason.UNVERIFIED else "refused", *"-" * (len(marks) - at - 1)]
        elif outcome.reason or outcome.replayed or outcome.detail in _ABOUT_AN_EARLIER_WRITE:
            at = self._stages.index("permission") + 1  # An earlier call decided it, before the other checks could.
            marks[at:] = "-" * (len(marks) - at)
        elif outcome.detail in _ASKED_BY:
            marks[self._stages.index(_ASKED_BY[outcome.detail])] = "asks"
        return tuple(marks)

    def _cells(self, tool: str, marks: tuple[str, ...], result: str) -> str:
        name = visible(shortened(tool, 2 * _WIDEST_TOOL))
        return f"{name:{self._width}}  {self._columns.format(*marks)}{visible(result)}"


def _has(tool: Tool, stage: str) -> bool:
    contract = tool.contract
    match stage:
        case "schema":
            return tool.input_schema is not None or bool(tool.prechecks)
        case "permission":
            return bool(contract.allow)
        case "rules":
            return bool(contract.rules or contract.facts)
    return stage == "format" or bool(getattr(contract, stage))


def _result(outcome: Outcome) -> str:
    if outcome.reason is None:
        pairs = [f"{field}: {rule}" for field, rule in outcome.normalized[:_MOST_NAMED]]
        draft = f"draft ({', '.join(pairs)})" if pairs else "draft"
        if outcome.next_step is NextStep.AWAIT_APPROVAL:
            return f"{draft}, needs approval ({outcome.detail})"
        return f"{draft}, already done" if outcome.replayed else draft
    causes = [f"{problem.field}: {problem.rule}" if problem.field else problem.rule for problem in outcome.problems]
    if outcome.detail is Detail.BROKEN_SCHEMA:
        causes = ["the tool's own schema cannot be used"]
    elif outcome.reason is Reason.UNKNOWN_TOOL:
        causes = ["unknown tool", *(f"perhaps {name}" for name in outcome.suggestions[:1])]
    elif outcome.reason is Reason.UNVERIFIED:
        causes = ["could not be checked", *causes, *filter(None, [outcome.cause])]
    return f"refused ({', '.join(causes or [outcome.reason])})"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
