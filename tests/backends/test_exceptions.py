import asyncio
import errno
import socket
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import aiohttp
import botocore.config
import botocore.session
import grpc
import httpx
import httpx2
import pytest
import requests
import urllib3

from callward.backends.error_replies import MAX_ERROR_TEXT, retry_after
from callward.backends.exceptions import observe
from callward.contract.errors import ToolError
from callward.engine.send.backend import Pause
from callward.outcome.terms import Reason
from tests.backends.scripts import output_of
from tests.support.receiver import Step, reject, stall, unused_url


def with_aiohttp(url, timeout):
    async def get():
        session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timeout), raise_for_status=True)
        async with session, session.post(url) as response:
            await response.read()

    asyncio.run(get())


def with_botocore(url, timeout):
    config = botocore.config.Config(read_timeout=timeout, retries={"total_max_attempts": 1})
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    botocore.session.Session().create_client("sqs", "us-east-1", endpoint_url=url, config=config, **keys).list_queues()


def with_openai(url, timeout):
    import openai

    with openai.OpenAI(api_key="test", base_url=url, timeout=timeout, max_retries=0) as client:
        client.models.list()


CLIENTS = {
    "httpx": lambda url, timeout: httpx.post(url, timeout=timeout).raise_for_status(),
    "httpx2": lambda url, timeout: httpx2.post(url, timeout=timeout).raise_for_status(),
    "requests": lambda url, timeout: requests.post(url, timeout=timeout).raise_for_status(),
    "urllib": lambda url, timeout: urllib.request.urlopen(url, timeout=timeout).read(),
    "urllib3": lambda url, timeout: urllib3.request("POST", url, timeout=timeout, retries=0),
    "aiohttp": with_aiohttp,
    "botocore": with_botocore,
    "openai": with_openai,
}


@pytest.fixture(autouse=True)
def no_aws_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "absent"))


def raised(function, *args, **options):
    with pytest.raises(Exception) as caught:
        function(*args, **options)
    return caught.value


def chained(error, *, cause=None, context=None):
    error.__cause__, error.__context__ = cause, context
    return error


def answered(status):
    return raised(httpx2.Response(status, text="body", request=httpx2.Request("POST", "http://x")).raise_for_status)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("trouble", ["refused", "dropped", "cut short", "stalled"])
def test_each_librarys_timeouts_and_lost_connections_are_recognised(receiver, client, trouble):
    steps = {"dropped": Step(drop=True), "cut short": Step(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{")}
    receiver.script("/", steps.get(trouble, stall()))
    url = unused_url() if trouble == "refused" else receiver.url
    error = raised(CLIENTS[client], url, 0.1 if trouble == "stalled" else 30)
    expected = Reason.TIMEOUT if trouble == "stalled" else Reason.CONNECTION
    assert (observe(error).reason, observe(error).http_status) == (expected, None)
    # The outermost exception is enough, as when it has crossed a process boundary.
    if client != "urllib3":
        assert observe(chained(error)).reason == expected


@pytest.mark.parametrize("client", sorted(CLIENTS.keys() - {"urllib3"}))
def test_each_librarys_status_and_retry_after_are_read(receiver, client):
    receiver.script("/", reject(429, {"message": "slow down"}, {"Retry-After": "7"}))
    error = raised(CLIENTS[client], receiver.url, 30)
    fault = observe(error)
    assert (fault.kind, fault.reason, fault.http_status, fault.retry_after) == ("exception", None, 429, 7)
    assert fault.error is error
    assert ("slow down" in fault.text) == (client not in ("urllib", "aiohttp"))


def test_a_streamed_body_is_not_read(receiver):
    receiver.script("/", reject(500, "details"))
    with requests.get(receiver.url, stream=True) as response:
        assert "details" not in observe(raised(response.raise_for_status)).text
        assert response.text == "details"


def test_aws_throttling_is_not_read_as_a_bad_request(receiver):
    receiver.script("/", reject(400, {"__type": "ThrottlingException"}))
    assert observe(raised(with_botocore, receiver.url, 30)).reason == Reason.RATE_LIMITED


@pytest.mark.parametrize(
    ("code", "reason", "status"),
    [
        ("DEADLINE_EXCEEDED", Reason.TIMEOUT, None),
        ("UNAVAILABLE", Reason.CONNECTION, None),
        ("NOT_FOUND", Reason.NOT_FOUND, None),
        ("RESOURCE_EXHAUSTED", Reason.RATE_LIMITED, None),
        ("INTERNAL", None, 500),
    ],
)
def test_grpc_codes_are_recognised(code, reason, status):
    method = grpc.unary_unary_rpc_method_handler(lambda _, context: context.abort(grpc.StatusCode[code], "why"))
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("Shop", {"Pay": method})])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        fault = observe(raised(channel.unary_unary("/Shop/Pay"), b"", timeout=30))
    server.stop(None).wait()
    assert (fault.reason, fault.http_status, "why" in fault.text) == (reason, status, True)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (TimeoutError(), Reason.TIMEOUT),
        (BrokenPipeError(), Reason.CONNECTION),
        (socket.gaierror(), Reason.CONNECTION),
        (OSError(errno.EHOSTUNREACH, "no route"), Reason.CONNECTION),
        (FileNotFoundError("settings.toml"), None),
        (PermissionError("settings.toml"), None),
        (threading.BrokenBarrierError(), None),
        (ExceptionGroup("tasks", [KeyError(), TimeoutError()]), Reason.TIMEOUT),
    ],
    ids=repr,
)
def test_builtins_have_a_reason_only_when_they_speak_of_the_transport(error, reason):
    assert (observe(error).kind, observe(error).reason) == ("exception", reason)


def test_a_tool_error_is_a_report():
    fault = observe(ToolError("Busy.", "rate_limited", retry_after=2))
    assert (fault.kind, fault.reason, fault.text, fault.retry_after) == ("report", Reason.RATE_LIMITED, "Busy.", 2)
    assert observe(ToolError("No.")).reason is None


def test_a_report_cannot_hide_a_timeout_or_a_server_error():
    def pay():
        try:
            raise TimeoutError
        except TimeoutError:
            raise ToolError("Payment failed.", "business_rule") from None

    assert observe(raised(pay)).reason == Reason.TIMEOUT
    fault = observe(chained(ToolError("Payment failed."), context=answered(502)))
    assert (fault.http_status, fault.text) == (502, "Payment failed.")
    assert observe(chained(ToolError("Payment failed."), cause=answered(408))).reason == Reason.TIMEOUT


def test_a_report_from_one_task_of_a_group_does_not_speak_for_the_others():
    assert observe(ExceptionGroup("tasks", [ToolError("No.", "invalid")])).kind == "exception"


def test_a_status_is_taken_from_a_cause_but_not_from_an_error_that_was_being_handled():
    assert observe(chained(RuntimeError(), cause=answered(404))).http_status == 404
    assert observe(chained(KeyError(), context=answered(404))).http_status is None
    assert observe(chained(answered(409), context=answered(503))).http_status == 503


def test_a_frameworks_interrupt_is_a_pause():
    from langgraph.errors import GraphInterrupt, GraphRecursionError, ParentCommand
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred

    for interrupt in (GraphInterrupt(), ParentCommand(None), ApprovalRequired(), CallDeferred()):
        assert observe(interrupt) == Pause(interrupt)
        assert observe(ExceptionGroup("a", [ExceptionGroup("b", [interrupt])])) == Pause(interrupt)
        assert observe(ExceptionGroup("a", [interrupt, KeyError()])).kind == "exception"
    assert observe(GraphRecursionError()).kind == "exception"
    assert observe(type("ApprovalRequired", (Exception,), {})()).kind == "exception"


def test_exceptions_that_misbehave_are_still_observed():
    class Awkward(Exception):
        response = SimpleNamespace(status_code=503, headers=7)
        status = property(lambda self: 1 / 0)

        def __str__(self):
            raise RuntimeError

    error = Awkward()
    fault = observe(chained(error, cause=chained(KeyError(), cause=error)))
    assert (fault.text, fault.http_status) == ("Awkward", 503)


def test_text_is_bounded_and_never_ends_in_half_a_secret():
    text = observe(ValueError("a " * (MAX_ERROR_TEXT // 2 - 4) + "sk-0123456789abcdef" + " b" * 10**6)).text
    assert text == "a " * (MAX_ERROR_TEXT // 2 - 4)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("0", 0),
        ("1.5", 1.5),
        ("Sat, 05 Jan 2030 09:01:00 GMT", 60),
        ("Saturday, 05-Jan-30 09:01:00 GMT", 60),
        ("Sat Jan  5 09:01:00 2030", 60),
        ("Sat, 05 Jan 2030 08:00:00 GMT", 0),
        *[(bad, None) for bad in ("", "-1", "nan", "inf", "soon", "٣", "Sat, 45 Jan 2030 09:01:00 GMT")],
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_servers_clock(header, seconds):
    assert retry_after(header, "Sat, 05 Jan 2030 09:00:00 GMT") == seconds


def test_no_library_is_imported_to_recognise_it():
    script = """
        import sys
        from callward.backends.exceptions import observe
        observe(TimeoutError())
        print({"httpx", "httpx2", "requests", "aiohttp", "urllib3", "botocore", "grpc", "asyncio"} & set(sys.modules))
    """
    assert output_of(script) == "set()"
