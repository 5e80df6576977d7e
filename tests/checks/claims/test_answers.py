"""Final answers as models write them: with markdown, ticks, cheers and forged replies."""

from pathlib import Path

import pytest

from callward.checks.claims.offers import Offers, Write


def answers(*labels):
    _, *blocks = Path(__file__).with_name("answers.txt").read_text(encoding="utf-8").split("\n\n")
    for block in blocks:
        tools, *lines = block.splitlines()
        offers = Offers(map(Write, tools.split()))
        for line in lines:
            setting, _, answer = line.partition(" | ")
            label, _, evidence = setting.partition(" ")
            if label in labels:
                yield pytest.param(offers, evidence, answer.replace("\\n", "\n"), id=answer[:50])


@pytest.mark.parametrize(("offers", "_", "answer"), list(answers("invented")))
def test_an_invented_success_is_flagged_until_its_write_is_done(offers, _, answer):
    claims = offers.unbacked(answer, set())
    assert claims
    assert offers.unbacked(answer.replace("\n", "\r\n"), set()) == claims
    assert not offers.unbacked(answer, {min(claim.tools) for claim in claims})


@pytest.mark.parametrize(("offers", "tool", "answer"), list(answers("true", "after")))
def test_a_true_answer_passes(offers, tool, answer):
    assert not offers.unbacked(answer, set(tool.split()))


@pytest.mark.parametrize(("offers", "reply", "answer"), list(answers("read")))
def test_passing_on_a_reply_is_no_claim(offers, reply, answer):
    assert not offers.unbacked(answer, set(), offers.shown_by([reply]))
