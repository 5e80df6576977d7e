"""A contract file's own Python tools, which run in the gateway's process."""

import json

import pytest

from tests.gateway.rig import ON_A_QUICK_DISK, outcome, texts, verdict

TOOLS = """
import multiprocessing
import time

def end_a_worker() -> int:
    worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=(30,))
    worker.start()
    worker.terminate()
    worker.join()
    return worker.exitcode

async def post(text: str) -> str:
    with open({effects!r}, "a") as effects:
        print(f'"{{text}}"', file=effects)
    return text
"""
CONTRACTS = {
    "end_a_worker": {"effect": "read", "python": "own:end_a_worker"},
    "post": {"effect": "write", "python": "own:post", "repeat": "run"},
}


@pytest.fixture(autouse=True)
def own_tools(rig):
    (rig.folder / "own.py").write_text(TOOLS.format(effects=str(rig.folder / "effects")))
    rig.server = []


@pytest.mark.parametrize("over", ["stdio", "HTTP"])
def test_a_signal_for_a_forked_worker_ends_the_worker_and_not_the_gateway(rig, over):
    client = rig.connect(tools=CONTRACTS) if over == "stdio" else rig.web_client(rig.listen(tools=CONTRACTS))
    assert [texts(client.call("end_a_worker", {})) for _ in range(5)] == [["-15"]] * 5


def test_twins_that_arrive_together_share_one_run_even_if_the_tool_never_waits(rig):
    client = rig.connect(tools=CONTRACTS, program=ON_A_QUICK_DISK)
    assert verdict(client.call("post", {"text": "first"})) == ("done", None)
    params = {"name": "post", "arguments": {"text": "rent"}}
    client.write(
        "\n".join(json.dumps({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}) for id in "ab")
    )
    assert sorted(outcome(client.response(id))["replayed"] for id in "ab") == [False, True]
    assert rig.effects == ["first", "rent"]
