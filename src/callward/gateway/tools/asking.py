"""What the person is asked through the client, and the recording of their answer."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

from callward.contract.caller import Caller
from callward.contract.errors import DecisionError, JournalError
from callward.engine.call import Call
from callward.engine.operations.records import State
from callward.engine.operations.sensitive import sensitive_texts
from callward.gateway.protocol.resumption import Question
from callward.gateway.protocol.wire import Json, section
from callward.guard import Guard
from callward.outcome.display import quoted, visible
from callward.outcome.outcome import Outcome
from callward.outcome.problems import language
from callward.outcome.redaction import REDACTED
from callward.outcome.terms import Detail, Status

_LONGEST_VALUE = 2000
_ANSWERS = ("unsure", "applied", "not_applied")

_WORDS = {
    "en": {
        "tool": "Tool: {}",
        "more": "… ({} more characters; `callward show {}` shows them all)",
        "approve": "Run this once, exactly as shown",
        "check": "Please look in the service itself before you answer. It may still be in progress there.",
        "happened": "Did it go through?",
        "unsure": "I cannot tell",
        "applied": "Yes: do not send it again",
        "not_applied": "No: send it again now",
        "to_approve": "For the user, not for the assistant. To allow this once, run:\n{}\nThen ask for it again.",
        "to_resolve": "For the user, not for the assistant. If it went through, run:\n{}\nIf it did not, run:\n{}",
    },
    "tr": {
        "tool": "Araç: {}",
        "more": "… ({} karakter daha var; tamamını `callward show {}` gösterir)",
        "approve": "Gösterildiği gibi, bir kez çalıştır",
        "check": "Yanıtlamadan önce lütfen hizmetin kendi kayıtlarına bakın. İşlem orada hâlâ sürüyor olabilir.",
        "happened": "İşlem gerçekleşti mi?",
        "unsure": "Emin değilim",
        "applied": "Evet: yeniden gönderme",
        "not_applied": "Hayır: şimdi yeniden gönder",
        "to_approve": "Asistan için değil, kullanıcı için. Bir kez izin vermek için şunu çalıştırın:\n{}\n"
        "Ardından isteğinizi yineleyin.",
        "to_resolve": "Asistan için değil, kullanıcı için. İşlem gerçekleştiyse şunu çalıştırın:\n{}\n"
        "Gerçekleşmediyse şunu çalıştırın:\n{}",
    },
}


def offers_forms(capabilities: Json) -> bool:
    modes = capabilities.get("elicitation")
    return type(modes) is dict and (not modes or "form" in modes)


def needs_a_person(outcome: Outcome) -> bool:
    if outcome.status == Status.UNKNOWN:
        return outcome.operation_id is not None and outcome.detail != Detail.STILL_RUNNING
    return outcome.status == Status.AWAITING_APPROVAL


async def question(guard: Guard, outcome: Outcome, verdict: Json) -> Question | None:
    """None if no answer could be relied on: the write is on its way again, or the journal cannot say."""
    id = str(outcome.operation_id)
    if outcome.status == Status.AWAITING_APPROVAL:
        return Question(status=outcome.status, operation_id=id, sends=None, verdict=verdict)
    with suppress(DecisionError, JournalError):
        operation = await asyncio.to_thread(guard.desk.find, id)
        if operation.state is not State.RUNNING:
            return Question(status=outcome.status, operation_id=id, sends=operation.sends, verdict=verdict)
    return None


def form(outcome: Outcome, call: Call) -> Json:
    """The parameters of `elicitation/create`."""
    say = _words(outcome)
    lines = [outcome.for_user, "", say["tool"].format(quoted(outcome.tool))]
    hidden = sensitive_texts(call.args, call.contract.sensitive)
    for name, value in call.args.items():
        text = REDACTED if name in call.contract.sensitive else json.dumps(value, ensure_ascii=False)
        for secret in hidden:
            text = text.replace(json.dumps(secret, ensure_ascii=False)[1:-1], REDACTED) if len(secret) > 2 else text
        rest = len(text) - _LONGEST_VALUE
        more = say["more"].format(rest, outcome.operation_id) if rest > 0 else ""
        lines.append(f"{quoted(name)}: {visible(text[:_LONGEST_VALUE])}{more}")
    field: Json
    if outcome.status == Status.AWAITING_APPROVAL:
        name, field = "approve", {"type": "boolean", "title": say["approve"]}
    else:
        # Not a tick box: one that was merely left empty would say "it did not happen", and the write would go again.
        labels = [say[answer] for answer in _ANSWERS]
        name, field = "happened", {"type": "string", "title": say["happened"], "enum": _ANSWERS, "enumNames": labels}
        lines += ("", say["check"])
    schema = {"type": "object", "properties": {name: field}, "required": [name]}
    return {"message": "\n".join(lines), "requestedSchema": schema}


async def record(guard: Guard, asked: Question, answer: Json, caller: Caller) -> bool:
    """Records a clear answer, and runs nothing. Says whether the call may go on."""
    id, action = asked["operation_id"], answer.get("action")
    content = section(answer, "content") if action == "accept" else {}
    by = f"{caller.id} (in the MCP client)"
    is_approval = asked["status"] == Status.AWAITING_APPROVAL
    try:
        if is_approval and content.get("approve") is True:
            # A yes that comes second is still a yes. The guard knows whether the first has been used.
            with suppress(DecisionError):
                await guard.desk.aapprove(id, by=by)
        elif is_approval and (content.get("approve") is False or action == "decline"):
            await guard.desk.adeny(id, by=by)
        elif not is_approval and content.get("happened") in ("applied", "not_applied"):
            await guard.desk.aresolve(id, applied=content["happened"] == "applied", by=by, sends=asked["sends"])
        else:
            return False
    except (DecisionError, JournalError):
        return False
    return True


def advice(outcome: Outcome, command_line: Callable[..., str]) -> str:
    """The whole command by which a person can decide."""
    say, id = _words(outcome), outcome.operation_id
    if outcome.status == Status.AWAITING_APPROVAL:
        return say["to_approve"].format(command_line("approve", id))
    return say["to_resolve"].format(*(command_line("resolve", id, way) for way in ("--applied", "--not-applied")))


def _words(outcome: Outcome) -> dict[str, str]:
    return _WORDS.get(language(outcome.locale), _WORDS["en"])
