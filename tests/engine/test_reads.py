import logging

import pytest

from callward import ToolError

ASK = {"product": "P-17"}


def down(times=3):
    return [ConnectionResetError()] * times


class TestRetries:
    def test_waits_grow_and_attempts_are_bounded(self, agent):
        agent.read("find", *down(9), attempts=4)
        outcome = agent.call("find", ASK)
        assert (outcome.status, outcome.reason, outcome.attempts) == ("failed", "connection", 4)
        first, second, third = agent.waits
        assert 0 < first <= second <= third

    def test_only_the_reasons_in_retry_on_are_retried(self, agent):
        agent.read("find", ToolError("not yet", "not_found"), *down(), retry_on=["not_found"])
        outcome = agent.call("find", ASK)
        assert (outcome.reason, outcome.attempts) == ("connection", 2)

    def test_retry_after_is_obeyed_or_else_reported(self, agent):
        agent.read("find", *(ToolError("slow down", "rate_limited", retry_after=wait) for wait in (20, 900)))
        outcome = agent.call("find", ASK)
        assert (outcome.attempts, outcome.retry_after, outcome.next_step) == (2, 900, "try_later")
        assert agent.waits[0] >= 20
        agent.advance(800)
        assert agent.call("find", ASK).reason == "loop"

    def test_the_deadline_ends_the_retries(self, agent):
        agent.read("find", *down(50), attempts=50, deadline=5)
        assert agent.call("find", ASK).attempts < 10
        assert sum(agent.waits) <= 5

    def test_a_retry_sends_the_arguments_as_they_came(self, agent):
        seen = []

        def find(items: list[int]):
            seen.append(items.copy())
            items.clear()
            raise TimeoutError

        agent.guard.add("find", effect="read", python=find, attempts=2)
        agent.call("find", {"items": [1, 2]})
        assert seen == [[1, 2], [1, 2]]


class TestBreaker:
    def fail(self, agent, times, **caller):
        return [agent.call("find", {"quantity": number}, **caller) for number in range(times)]

    def test_five_passing_failures_open_it_for_thirty_seconds(self, agent):
        agent.read("find", *down(5), attempts=1)
        *_, sixth = self.fail(agent, 6)
        assert (sixth.status, sixth.detail, sixth.attempts, len(agent.sent)) == ("failed", "breaker_open", 0, 5)
        agent.advance(31)
        assert agent.call("find", ASK).status == "done"

    def test_it_stays_within_the_tenant(self, agent):
        agent.read("find", *down(5), attempts=1)
        self.fail(agent, 5, tenant="north")
        assert agent.call("find", ASK, tenant="south").status == "done"

    def test_ordinary_errors_never_open_it(self, agent):
        agent.read("find", *[ToolError("no such id", "not_found")] * 8)
        self.fail(agent, 8)
        assert agent.call("find", ASK).status == "done"

    def test_an_answer_between_failures_starts_the_count_again(self, agent):
        agent.read("find", *down(4), "fine", *down(4), attempts=1)
        assert self.fail(agent, 10)[-1].status == "done"


class TestReplies:
    @pytest.mark.parametrize(
        "check",
        [
            {"output_schema": {"required": ["level"]}},
            {"match": ["product"]},
            {"verify": lambda reply: "level" in reply},
            {"verify": "reply.level >= 0"},
        ],
    )
    def test_a_reply_that_fails_a_check_is_withheld(self, agent, check):
        agent.read("find", {"product": "P-99"}, {"product": "P-17", "level": 1}, **check)
        bad = agent.call("find", ASK)
        assert (bad.reason, bad.value) == ("bad_reply", None)
        assert "P-99" not in bad.as_text()
        assert agent.call("find", ASK, conversation="other").verified

    def test_with_no_checks_nothing_is_called_verified(self, agent):
        agent.read("find")
        assert not agent.call("find", ASK).verified

    def test_a_bare_error_envelope_is_no_success(self, agent):
        job = {"id": 7, "state": "failed", "error": "render failed"}
        agent.read("find", {"ok": False, "error": "render failed"}, {"error": None}, job)
        assert [agent.call("find", ASK).status for _ in range(3)] == ["failed", "done", "done"]

    def test_a_complaint_about_a_field_that_was_sent_blames_the_contract(self, agent):
        agent.read("find", ToolError("product is required"))
        outcome = agent.call("find", ASK)
        assert (outcome.reason, outcome.next_step) == ("contract", "contact_operator")
        assert agent.call("find", ASK).reason == "loop"

    def test_a_secret_in_an_exception_goes_nowhere(self, agent, caplog):
        caplog.set_level(logging.DEBUG)
        text = "failed: https://u:SECRET@host/s?k=SECRET"
        agent.read("find", RuntimeError(text), ToolError(text))
        outcomes = [agent.call("find", ASK) for _ in range(2)]
        shown = "".join(f"{outcome!r}{outcome.to_dict()}" for outcome in outcomes)
        stored = agent.stored()
        assert "SECRET" not in shown + caplog.text + stored.decode("latin-1")
        assert b"RuntimeError" in stored
        assert b"P-17" not in stored


class TestFallback:
    def test_another_tool_answers_with_its_name_age_and_note(self, agent):
        agent.read("replica", {"at": "2020-03-01T10:00:00Z"}, internal=True)
        agent.read("find", *down(), fallback=[{"tool": "replica", "as_of": "reply.at", "partial": "No prices."}])
        outcome = agent.call("find", ASK)
        assert (outcome.status, outcome.reason, outcome.source) == ("fallback", "connection", "replica")
        assert outcome.as_of.year == 2020
        assert "No prices." in outcome.for_user

    @pytest.mark.parametrize("check", [{"allow": False}, {"rules": [lambda: False]}, {"verify": lambda: False}])
    def test_the_other_tool_goes_through_its_own_checks(self, agent, check):
        agent.read("replica", **check)
        agent.read("find", *down(), fallback=[{"tool": "replica"}, {"manual": "Ring the desk."}])
        outcome = agent.call("find", ASK)
        assert (outcome.status, outcome.value) == ("failed", None)
        assert "Ring the desk." in outcome.for_user

    def test_the_cache_serves_a_held_read_until_it_is_too_old(self, agent):
        agent.read("find", {"level": 5}, *down(9), fallback=[{"cache": 100}])
        agent.call("find", ASK).value["level"] = "changed by the application"
        assert [agent.call("find", ASK).value for _ in range(2)] == [{"level": 5}] * 2
        assert len(agent.sent) == 4
        agent.advance(101)
        assert agent.call("find", ASK).status == "failed"

    @pytest.mark.parametrize("other", [{"id": "u-2"}, {"tenant": "south"}])
    def test_the_cache_is_one_callers(self, agent, other):
        agent.read("find", "mine", *down(), fallback=[{"cache": 100}])
        agent.call("find", ASK)
        assert agent.call("find", ASK, **other).status == "failed"

    def test_a_denial_empties_the_cache(self, agent):
        agent.read("find", "mine", ToolError("no", "forbidden"), *down(), fallback=[{"cache": 1000}])
        statuses = [agent.call("find", ASK, conversation=name).status for name in "abc"]
        assert statuses == ["done", "failed", "failed"]


class TestLoops:
    def test_a_hold_lasts_a_minute_in_one_conversation(self, agent):
        agent.read("find", ToolError("no", "not_found"))
        agent.call("find", ASK)
        held = agent.call("find", ASK)
        assert (held.reason, held.cause) == ("loop", "not_found")
        assert agent.call("find", ASK, conversation="other").status == "done"
        agent.advance(61)
        assert agent.call("find", ASK).status == "done"

    def test_unauthenticated_holds_the_whole_tool_until_the_caller_changes(self, agent):
        agent.read("find", ToolError("expired", "unauthenticated"))
        attributes = {"signed_in": 1}
        agent.call("find", ASK, attributes=attributes)
        assert agent.call("find", {}, conversation="other", attributes=attributes).reason == "loop"
        assert agent.call("find", ASK, id="u-2").status == "done"
        attributes["signed_in"] = 2
        assert agent.call("find", ASK, attributes=attributes).status == "done"

    @pytest.mark.parametrize(("reason", "status"), [("not_found", "done"), ("forbidden", "refused")])
    def test_a_successful_write_lifts_a_hold_unless_it_is_about_access(self, agent, reason, status):
        agent.read("find", ToolError("no", reason))
        agent.write("create")
        agent.call("find", ASK)
        agent.call("create", ASK)
        assert agent.call("find", ASK).status == status

    def test_failures_that_differ_only_in_a_request_id_are_the_same(self, agent):
        agent.read("find", *(ToolError(f"It broke (request req_{number}x)") for number in range(20)))
        steps = [agent.call("find", ASK).next_step for _ in range(20)]
        assert (len(agent.sent), steps.index("stop")) == (3, 7)

    def test_polling_is_never_held(self, agent):
        agent.read("job_status", *["running"] * 15)
        assert {agent.call("job_status", ASK).value for _ in range(15)} == {"running"}

    @pytest.mark.parametrize(("tool", "arguments"), [("nothing", "{}"), ("find", "{"), ("find", {"quantity": "x"})])
    def test_the_fifth_identical_refusal_in_a_row_says_stop(self, agent, tool, arguments):
        agent.read("find")
        stops = [agent.call(tool, arguments).next_step == "stop" for _ in range(5)]
        assert stops == [False] * 4 + [True]
        agent.call("find", ASK)
        assert agent.call(tool, arguments).next_step != "stop"

    def test_refusals_are_evaluated_afresh(self, agent):
        verdicts = [False] * 6 + [True]
        agent.read("find", rules=[lambda: verdicts.pop(0)])
        assert [agent.call("find", ASK).status for _ in range(7)][-1] == "done"


def test_a_read_can_need_an_approval_which_covers_one_run(agent):
    agent.read("export", approval=True)
    agent.guard.approve(agent.call("export", ASK).operation_id, by="operator")
    assert [agent.call("export", ASK).status for _ in range(2)] == ["done", "awaiting_approval"]
    assert len(agent.sent) == 1
