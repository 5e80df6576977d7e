"""The reference memory server: notes on an outage, whose words all sound like one."""

from contextlib import contextmanager

from tests.gateway.workloads.running import NPM_PROGRAMS, Workload, installed

NAMES = ("Gateway Timeout", "timeout", "connection reset", "HTTP 503", "ops@example.com", "List<T>", "api.example.com")


@contextmanager
def workload(folder):
    installed("node")
    file = folder / "memory.jsonl"
    yield Workload(
        [installed(NPM_PROGRAMS / "mcp-server-memory")], work, file.read_text, {"MEMORY_FILE_PATH": str(file)}
    )


def work(call):
    def observe(name, *contents):
        call("add_observations", observations=[{"entityName": name, "contents": contents}])

    def create(name):
        call("create_entities", entities=[{"name": name, "entityType": "note", "observations": []}])

    call("read_graph")
    call("read_graph", random_string="")
    for name in NAMES:
        observe(name, "The request timed out")
        create(name)
        observe(name, "The request timed out")
    for _ in range(4):
        observe("Billing", "Answers 502 Bad Gateway")
    call("create_entities", entities=[{"name": "Billing", "entityType": "service"}])
    for _ in range(2):
        create("Billing")
        observe("Billing", "Answers 502 Bad Gateway", "token: rotates daily")
        call("search_nodes", query="502")
        call("delete_entities", entityNames=["Billing"])
    link = {"from": NAMES[0], "to": NAMES[1], "relationType": "causes"}
    for tool in ("create_relations", "create_relations", "delete_relations", "delete_relations", "create_relations"):
        call(tool, relations=[link])
    call("create_relations", relations=[{**link, "to": "List<T>"}])
    call("create_relations", relations=link)
    call("delete_observations", deletions=[{"entityName": "timeout", "observations": ["The request timed out"]}])
    call("delete_entities", entityNames=["Nobody"])
    call("open_nodes", names=["Nobody", "timeout"])
    call("search_nodes")
    call("read_graph")
