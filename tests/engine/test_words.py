"""Reports in the forms that real servers and programs give. The labels are model-labelled."""

import json

import pytest

from callward.contract.build import build_contract
from callward.engine.send.backend import Fault
from callward.engine.send.classify import classify

CONTRACT = build_contract("act", {"effect": "write"})
CLICK = "### Error\nTimeoutError: click: Timeout 5000ms exceeded.\nCall log:\n\x1b[2m  - waiting for locator('#pay')"

ORDINARY = [
    # Files and git
    "ENOENT: no such file or directory, open '/app/src/timeout.ts'",
    "EACCES: permission denied, open /app/errors/503.html",
    "File not found: TimeoutError",
    "Entity with name ECONNRESET not found",
    "Parent directory does not exist: /app/connection-reset",
    "error: pathspec 'fix/request-timeout' did not match any file(s) known to git",
    "fatal: a branch named 'timed-out' already exists",
    "Cmd('git') failed due to: exit code(1)\n  cmdline: git commit -m A request timed out\n  stdout: 'nothing'",
    "CONFLICT (content): Merge conflict in src/http/gateway_timeout.py",
    "No match for:\nconst t = setTimeout(() => fail('timed out'), 500)",
    "error: Your local changes would be overwritten by checkout:\n\ttimeout\nAborting",
    "No match. Did you mean:\n    raise Failure('The request timed out')",
    "The text was found twice:\n  12 | log('connection reset')\n  40 | log('connection reset')",
    "Patch failed:\n```\nif status 503: retry()\n```",
    "Bad line: sleep(5)  # the server timed out here",
    # SQL
    'column "timeout" does not exist',
    "no such column: timeout",
    "SQLITE_ERROR: no such table: timeout",
    "NOT NULL constraint failed: jobs.timeout",
    "CHECK constraint failed: timeout",
    "Unknown column 'request_timeout' in 'field list'",
    "syntax error at or near \"FORM\"\nLINE 1: SELECT 'timed out' FORM jobs WHERE status = 500",
    'violates check constraint "c"\nDETAIL:  Failing row contains (7, connection lost, 500).',
    "ERROR: canceling statement due to lock timeout",
    "(1205, 'Lock wait timeout exceeded; try restarting transaction')",
    "The query returned 500 rows, and the limit is 100",
    "database is locked",
    # Browsers
    CLICK,
    f'{CLICK}\n    - locator resolved to <a class="navigation">Pay</a>',
    "Error: strict mode violation: getByText('Request timed out') resolved to 2 elements",
    f"{CLICK}\n  - attempting click action\n  - <div> intercepts pointer events\n  - retrying click action",
    "### Result\nError: Ref e9 not found\n\n### New console messages\n- the server responded with a status of 500 ()",
    "page.goto: net::ERR_CONNECTION_REFUSED at http://localhost:3000/\nCall log:\n  - navigating to it",
    # Connections that were never made
    "TypeError: fetch failed\n  [cause]: Error: connect ECONNREFUSED 127.0.0.1:5432",
    'connection failed: connection to server at "127.0.0.1", port 5432 failed: Connection refused',
    "ConnectionError: Failed to establish a new connection: [Errno -2] Name or service not known",
    # Tests and compilers
    "===== FAILURES =====\nE   httpx.ReadTimeout: timed out\nFAILED test_api.py::test_slow - httpx.ReadTimeout",
    "httpx.ReadTimeout: timed out\n1 failed, 3 passed in 0.4s",
    "Command failed: npm test\nError: Timeout of 2000ms exceeded",
    "Exit code 1\ncurl: (56) Recv failure: Connection reset by peer",
    "Error: read ECONNRESET\n\nProcess exited with code 1",
    "--- FAIL: TestPay (5.00s)\n    context deadline exceeded",
    "src/api.ts(12,5): error TS2304: Cannot find name 'TimeoutError'.",
    "main.c:3:1: error: unexpected EOF",
    "error[E0425]: cannot find value `timeout` in this scope",
    "SyntaxError: unexpected EOF while parsing",
    "AssertionError: expected 200, got 500 Internal Server Error",
    'Traceback (most recent call last):\n  File "a.py", line 2\n    get(on="timed out")\nNameError: get is not defined',
    json.dumps({"success": False, "exit_code": 1, "stdout": "read ECONNRESET", "stderr": "504 Gateway Timeout"}),
    json.dumps({"error": "Bad setting", "field": "timeout", "given": "request timed out"}),
    # Settings and amounts
    "timeout must be positive",
    "timeout: Input should be a valid integer",
    "The read timeout must be less than 60",
    "You must set a timeout.",
    "The timeout setting is too high",
    "Parameter timeout exceeded the maximum of 60",
    "Invalid status: 500 is not one of open, closed",
    "Unknown option: timeout",
    "act() got an unexpected keyword argument 'timeout'",
    "Error executing tool act: 1 validation error for actArguments\ntimeout\n  Input should be a valid integer",
    "MCP error -32602: Input validation error: Invalid arguments for tool act",
    "Error: 500 is above the limit",
    "Refund failed: 500.00 exceeds the balance",
    "Client error '404 Not Found' for url 'https://bank.example/pay/503'",
    "The graph is disconnected",
    "Error calling tool 'act': Insufficient funds",
]
BROKEN = [
    "",
    "Error:",
    "Internal error",
    "Error executing tool act: Error executing tool inner",
    "An error occurred invoking 'act'.",
    "Error executing tool act: unhandled errors in a TaskGroup (1 sub-exception)",
    "Tool 'act' returned an error",
    "Error executing tool act: 1 validation error for Receipt\nid\n  Field required",
    "MCP error -32602: Output validation error: no structured content",
    "MCP error -32001: Request timed out",
    "MCP error -32000: Connection closed",
    "Error: timeout",
    "Could not pay: timeout",
    "Error executing tool act: timed out",
    "Upstream request timed out, please retry",
    "timeout of 5000ms exceeded",
    "Request timeout",
    "Timeout: the bank is slow",
    "Timeout contacting the bank",
    "Payment failed (timeout)",
    "at least one request timed out",
    "Request timed out.\nThe payment command failed.",
    "The connection to the bank was lost",
    "Server responded with a 502",
    "Error: {'error': {'code': 503, 'message': 'overloaded'}}",
    '{"error": {"type": "timeout", "message": "No luck"}}',
    '{"error": "timeout", "message": "No luck"}',
    "The operation was aborted due to timeout",
    "TimeoutError",
    "java.net.SocketTimeoutException: Read timed out",
    "HTTPSConnectionPool(host='bank.example', port=443): Read timed out. (read timeout=5)",
    'Post "https://bank.example/pay": context deadline exceeded',
    'Post "https://bank.example/pay": EOF',
    "read tcp 10.0.0.1:5->10.0.0.2:443: i/o timeout",
    "Failed to pay\n\nCaused by:\n    0: error sending request\n    1: operation timed out",
    "Command timed out after 30 seconds\nstdout: building",
    "stdout: building\nCommand timed out after 30s",
    "page.goto: Timeout 60000ms exceeded.\nCall log:\n  - navigating to it",
    f"{CLICK}\n  - performing click action\n  - click action done\n  - waiting for scheduled navigations to finish",
    "Server disconnected without sending a response.",
    "[Errno 104] Connection reset by peer",
    "('Connection aborted.', RemoteDisconnected('Remote end closed connection without response'))",
    "consuming input failed: server closed the connection unexpectedly",
    "Connection terminated unexpectedly",
    "(2013, 'Lost connection to MySQL server during query')",
    "socket hang up",
    "fetch failed",
    "Connection error.",
    "rpc error: code = Unavailable desc = transport is closing",
    "failed to create issue: POST https://api.example/repos/a/b/issues: 500  []",
    "500 Server Error: oops for url: https://bank.example/pay",
    "API error (503): try later",
    "Request failed: 502",
    "HTTP Error 520: ",
    "The service responded with 504",
    "status_code=500",
    'API error: {"code": "ETIMEDOUT", "message": "no luck"}',
    '{"error": {"code": 503, "message": "Try later"}}',
    '{"errors": [{"message": "Oops", "extensions": {"code": "INTERNAL_SERVER_ERROR"}}]}',
    '{"stdout": "", "timed_out": true}',
    'Traceback (most recent call last):\n  File "a.py", line 2\n    post()\nhttpx.ReadError',
    "İstek zaman aşımına uğradı",
    "Sunucu ile bağlantı koptu",
]


def leaves_doubt(text, args=None):
    return classify(Fault("report", text=text), CONTRACT, args or {}).possible


@pytest.mark.parametrize("text", ORDINARY)
def test_an_ordinary_error_leaves_no_doubt(text):
    assert not leaves_doubt(text)


@pytest.mark.parametrize("text", BROKEN)
def test_a_hidden_crash_or_a_broken_exchange_leaves_doubt(text):
    assert leaves_doubt(text)


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("No match for say: the request timed out", "say: the request timed out"),
        ("No match for:\nretry()\nconnection reset\nstop()", "retry()\nconnection reset\nstop()"),
        ('No match for "a()\\n connection reset"', "a()\n connection reset"),
        ("Could not find exact match for edit:\nInternal Server Error", "Internal Server Error"),
        ("Invalid reference 'refs/heads/request timed out'", "request timed out"),
        ("An issue titled 'Request timed out' exists", "Request timed out"),
        ("Duplicate of: Checkout gives 502 Bad Gateway on Fridays", "Checkout gives 502 Bad Gateway on Fridays"),
        ('No match for "when it timed out, we..."', "when it timed out, we gave up"),
    ],
)
def test_an_echo_of_the_arguments_is_not_the_tools_word(text, given):
    assert (leaves_doubt(text), leaves_doubt(text, {"edits": [{"old": given}]})) == (True, False)


@pytest.mark.parametrize(
    "given", ["timed out", "Request timed out", "The upstream request timed out.", "Why the request timed out", "e"]
)
def test_arguments_that_use_the_same_words_hide_no_timeout(given):
    assert leaves_doubt("The upstream request timed out.", {"title": given})
    assert leaves_doubt(f"Could not create {given!r}: the request timed out", {"title": given})


@pytest.mark.parametrize(
    "unit", ["'", "a", " ", "\n", "error: ", "timeout ", "://", "```", '{"a":', "timed out\n", "a."]
)
def test_a_huge_report_is_read_to_its_last_line(unit):
    text = unit * (1_000_000 // len(unit))
    assert leaves_doubt(f"{text}\nCommand timed out", {"old": text})
