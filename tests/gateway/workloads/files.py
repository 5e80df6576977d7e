"""The reference filesystem server: mending a small network client."""

from contextlib import contextmanager
from functools import partial

from tests.gateway.workloads.running import NPM_PROGRAMS, Workload, installed

CLIENT = """import requests

API = "https://api.example.com/v1"


def fetch(path):
    return requests.get(API + path, timeout=20)
"""
MISREMEMBERED = (
    "return requests.get(url, timeout=30)",
    "timeout=30",
    "timeout",
    'raise TimeoutError("The request timed out")',
    "except ConnectionResetError:\n    log.warning('connection reset by peer')\n    raise",
    "# 503 Service Unavailable means: try again",
    "Internal Server Error",
    "if response.status_code == 500:",
    'password = os.environ["DB_PASSWORD"]',
    'headers = {"Authorization": f"Bearer {token}"}',
    'API = "http://localhost:8000/v1?debug=1"  # ask ops@example.com',
    '{"error": {"message": "upstream timed out", "status": 504}}',
    "path is required",
    "Request timed out\r\nConnection closed",
    "İstek zaman aşımına uğradı",
    "Error: socket hang up",
    "  \tdeadline exceeded  ",
)


@contextmanager
def workload(folder):
    def state():
        return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}

    installed("node")
    (folder / "client.py").write_text(CLIENT)
    yield Workload([installed(NPM_PROGRAMS / "mcp-server-filesystem"), str(folder)], partial(work, folder), state)


def work(folder, call):
    def edit(old, new, path="client.py", **more):
        call("edit_file", path=f"{folder}/{path}", edits=[{"oldText": old, "newText": new}], **more)

    def on(tool, path, **more):
        call(tool, path=f"{folder}/{path}", **more)

    def move(source, destination):
        call("move_file", source=f"{folder}/{source}", destination=f"{folder}/{destination}")

    call("list_allowed_directories")
    call("list_allowed_directories", random_string="dummy")
    on("directory_tree", "")
    for old in MISREMEMBERED:
        edit(old, "pass", dryRun=old == "timeout")
        on("read_text_file", "client.py")
    for _ in range(5):
        edit("timeout=30", "timeout=60")
    for _ in range(2):
        edit("timeout=20", "timeout=30")
        edit("timeout=30", "timeout=20")
    edit("timeout=20", "timeout=45", path="clients.py")
    edit("timeout=20", "timeout=45")

    for _ in range(10):
        on("read_text_file", "timeout.ts")
    (folder / "timeout.ts").write_text("export const TIMEOUT = 30;\n")  # the build that it was waiting for
    on("read_text_file", "timeout.ts")
    for missing in ("logs/504 Gateway Timeout.txt", "timed out.log", "connection reset/notes.md", "secret", "token"):
        on("get_file_info", missing)
        on("write_file", f"absent/{missing}", content="x")
    for text in ("Error: the request timed out", '{"ok": false, "error": "502 Bad Gateway", "token": "abc123"}', ""):
        on("write_file", "last.log", content=text)
        on("read_text_file", "last.log")
    on("read_text_file", "client.py", head=2, tail=2)
    on("read_text_file", "client.py", head="two")
    on("read_text_file", "")
    on("list_directory", "client.py")
    on("read_text_file", "../outside.txt")
    call("read_multiple_files", paths=[f"{folder}/client.py", f"{folder}/nothing.py"])
    on("search_files", "", pattern="**/*timeout*")

    on("write_file", "app/[id]/page.tsx", content="<id>")
    for _ in range(2):
        on("create_directory", "app/[id]")
    on("write_file", "app/[id]/page.tsx")
    on("write_file", "app/[id]/page.tsx", content="<id>")
    for text in ("DEBUG=1\n", "", "DEBUG=1\n", "DEBUG=1\n", "{{id}}", "API_KEY=YOUR_API_KEY\n"):
        on("write_file", ".env", content=text)
    for _ in range(2):
        move("client.py", "app/client.py")
        move("client.py", "app/client.py")
        move("app/client.py", "client.py")
    move("timeout.ts", "lib/timeout.ts")
    on("create_directory", "lib")
    move("timeout.ts", "lib/timeout.ts")
    on("create_directory", "client.py")
    on("list_directory_with_sizes", "")
