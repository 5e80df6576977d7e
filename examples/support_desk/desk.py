"""A support agent whose policy is callward.yaml: python examples/support_desk/desk.py [--url URL --model NAME]"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from desk_office import MANAGER, run_approved
from desk_script import SCRIPT, scripted_model
from desk_shop import Shop

from callward import Caller, Guard, Outcome
from callward.integration import visible

Message = dict[str, Any]
Model = Callable[[list[Message], list[dict[str, Any]]], Message]

POLICY = Path(__file__).with_name("callward.yaml")
PROMPT = "You are a shop's support agent. Sign the customer in with their code, then help with refunds. Be brief."
GAVE_UP = "Sorry, something went wrong on my side."
MOST_STEPS = 8


class Conversation:
    """One chat with one customer. That they are who they say is proved only by `verify_code`."""

    def __init__(self, guard: Guard, shop: Shop, model: Model, customer: str) -> None:
        self.guard, self.shop, self.model = guard, shop, model
        self.caller = Caller(customer, conversation=uuid4().hex)
        self.messages: list[Message] = [{"role": "system", "content": PROMPT}]

    def answer(self, text: str) -> str:
        self.guard.hear(text, self.caller)
        self.messages.append({"role": "user", "content": text})
        shown = self.guard.review(self._work(), self.caller).text
        self.messages.append({"role": "assistant", "content": shown})
        return shown

    def _work(self) -> str:
        outcomes: list[Outcome] = []
        for _ in range(MOST_STEPS):
            reply = self.model(self.messages, self.guard.tools("openai"))
            if not reply.get("tool_calls"):
                answer = reply.get("content") or ""
                # A small model may write out a tool's result itself. The review reads sentences, and would pass it.
                if answer.strip() and '{"' not in answer:
                    return answer
                break
            self.messages.append(reply)
            for call in reply["tool_calls"]:
                result, outcome = self.guard.respond(call, self.caller, context=self.shop)
                self.messages.append(result)
                outcomes.append(outcome)
                show("  call", f"{outcome.tool} {call['function']['arguments']}: {outcome.reason or outcome.status}")
            if any(one.next_step == "stop" for one in outcomes):
                break
        paid = [one.value for one in outcomes if one.tool == "refund" and one.status == "done"]
        return " ".join([*(f"I have refunded {one['amount']} for {one['order_id']}." for one in paid), GAVE_UP])


def endpoint_model(url: str, name: str) -> Model:
    from openai import OpenAI, OpenAIError

    client = OpenAI(base_url=url, api_key=os.environ.get("DESK_API_KEY", "unused"))

    def ask(messages: Any, tools: Any) -> Message:
        try:
            response = client.chat.completions.create(model=name, messages=messages, tools=tools)
        except OpenAIError as error:
            print(f"The model did not answer: {visible(str(error))}", file=sys.stderr)
            return {}
        return response.choices[0].message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True)

    return ask


def show(who: str, text: str) -> None:
    print(f"{who + ':':10}" + "\n          ".join(visible(line) for line in text.splitlines() if line), flush=True)


def play_the_manager(guard: Guard, journal: Path, shop: Shop) -> None:
    """This one approves everything. A real one would take hours, and the rest would go the same way."""
    told = len(shop.messages("ada"))
    for waiting in guard.pending():
        if waiting.status == "awaiting_approval":
            guard.approve(waiting.operation_id, by=MANAGER)
            show("Manager", f"approves {waiting.tool} {json.dumps(waiting.arguments)}")
    run_approved(POLICY, journal, shop)
    for message in shop.messages("ada")[told:]:
        show("Message", message)


def main() -> None:
    parser = argparse.ArgumentParser(description="With no --url, a scripted customer talks to a scripted model.")
    parser.add_argument("--url", help="an OpenAI-compatible endpoint; you are then the customer, one message a line")
    parser.add_argument("--model", default="default", help="the model's name at that endpoint")
    options = parser.parse_args()
    model = endpoint_model(options.url, options.model) if options.url else scripted_model
    with (
        TemporaryDirectory() as folder,
        Guard.from_file(POLICY, journal=(journal := Path(folder, "journal.db"))) as guard,
    ):
        shop = Shop(Path(folder, "shop.db"))
        conversation = Conversation(guard, shop, model, "ada")
        for text in filter(None, map(str.strip, sys.stdin if options.url else SCRIPT)):
            show("Customer", text)
            show("Desk", conversation.answer(text))
            play_the_manager(guard, journal, shop)
        print(f"\nThe shop's own record of refunds: {shop.refunds()}")


if __name__ == "__main__":
    main()
