import pytest

from callward.checks.error_bodies import failure_in_read, failure_in_write

ARGS = {"id": "J-1", "success": False, "text": "Error: see the log"}


def verdict(reply, args=None, http_status=None):
    body = failure_in_write(reply, args or {"id": "J-1"}, http_status)
    return "done" if body is None else "partial" if body.partial else "failed"


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ({"ok": False, "error": "render failed"}, "render failed"),
        ({"error": {"code": 7, "message": "No such order"}, "request_id": "r1"}, "No such order"),
        ({"errors": [{"message": "a"}, {"message": "b"}], "data": {"order": None}}, "a; b"),
        ({"errors": {"email": ["is required"]}}, "email is required"),
        ({"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "no"}}, "no"),
        ({"status": "error", "message": "quota"}, "quota"),
        ({"error": True, "message": "quota"}, "quota"),
        ({"success": False}, "The reply reports a failure, and gives no reason."),
    ],
)
def test_a_bare_error_is_found(reply, text):
    assert failure_in_read(reply).text == failure_in_write(reply, {}).text == text


@pytest.mark.parametrize(
    "reply",
    [
        None,
        "error",
        [{"error": "x"}],
        {"error": None},
        {"error": ""},
        {"errors": []},
        {"errors": 3},
        {"error": 0.02},
        {"error": {"code": 0, "message": "fine"}},
        {"ok": True, "error": "ignored"},
        {"status": "error"},
        {"id": "j1", "status": "failed", "error": "out of memory"},
        {"data": {"order": {"id": 1}}, "errors": [{"message": "partial"}]},
    ],
)
def test_a_record_or_an_empty_error_is_a_reads_result(reply):
    assert failure_in_read(reply) is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Error: no such file", "failed"),
        ("  ERROR: no such file", "failed"),
        ("Hata: kayıt yok", "failed"),
        ('{"ok": false, "channel": "C1"}', "failed"),
        ({"success": False, "stdout": "1 failed", "exit_code": 1}, "failed"),
        ({"error": "No such job", "id": "J-1"}, "failed"),
        ({"error": "No funds", "status": 402, "balance": 3}, "failed"),
        ({"status": "error", "message": "No funds", "balance": 3}, "failed"),
        ({"status": "error"}, "failed"),
        ({"status": "error", "message": "One bounced", "sent": 2}, "partial"),
        ({"status": "error", "deployment": "D-1"}, "done"),
        ({"status": 404, "url": "/probe", "error": None}, "done"),
        ({"statusCode": 422, "body": "no"}, "failed"),
        ({"error": {"code": 404, "message": "gone"}}, "failed"),
        ({"isError": True, "content": [{"type": "text", "text": "no"}]}, "failed"),
        ({"data": None, "errors": [{"message": "no", "path": ["pay"]}]}, "failed"),
        ({"errors": [{"message": "no such field", "path": ["mutation", "pay", "x"]}]}, "failed"),
        ({"errors": [{"code": "too_small", "message": "no", "path": ["items", 0]}]}, "failed"),
        ({"data": {"pay": {"__typename": "P", "payment": None, "userErrors": [{"message": "no"}]}}}, "failed"),
        ({"data": None, "errors": [{"message": "no", "path": ["pay", "receipt"]}]}, "partial"),
        ({"data": {"pay": None}, "errors": [{"message": "no", "path": ["pay", "receipt"]}]}, "partial"),
        ({"data": {"pay": {"id": 1}}, "errors": [{"message": "no"}]}, "partial"),
        ({"data": {"a": {"id": 1, "errors": []}, "b": {"id": None, "errors": ["no"]}}}, "partial"),
        ({"success": False, "created": 3, "failed": 2}, "partial"),
        ({"ok": False, "results": [{"id": 1}, {"error": "no"}]}, "partial"),
        ("Errors fixed: 3", "done"),
        ("Fixed. Error: was on line 3", "done"),
        ({"id": "J-1", "status": "queued", "error": "the last run ran out of memory"}, "done"),
        ({"id": "D-7", "status": 404, "url": "/hook"}, "done"),
        ({"code": 404}, "done"),
        ({"status": 201, "message": "Created"}, "done"),
        ({"isError": False, "content": []}, "done"),
        ({"data": {"pay": {"payment": {"id": 1}, "userErrors": []}}}, "done"),
        ({"data": {"delete": None}}, "done"),
    ],
)
def test_a_writes_reply_is_a_result_a_failure_or_both(reply, expected):
    assert verdict(reply) == expected


@pytest.mark.parametrize("reply", [{"id": "J-1", "success": False, "saved": 1}, "Error: see the log"])
def test_what_a_write_was_asked_to_store_is_no_failure(reply):
    assert (verdict(reply, ARGS), verdict(reply)) == ("done", "failed")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"results": [{"status": 201}, {"status": 200}], "errors": []}, "done"),
        ({"results": [{"status": 422}, {"status": 409}]}, "failed"),
        ({"results": [{"status": 422}, {"status": 504}]}, "partial"),
        ([{"id": 1}, {"error": "no"}], "partial"),
        ({"errors": [{"status": 400}]}, "partial"),
        ({"succeeded": ["a"], "failed": ["b"]}, "partial"),
        ("<status>HTTP/1.1 200 OK</status>", "done"),
        ("<status>HTTP/1.1 423 Locked</status>", "partial"),
    ],
)
def test_a_207_is_judged_by_its_items(body, expected):
    assert verdict(body, http_status=207) == expected
