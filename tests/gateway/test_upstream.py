import pytest

from callward.gateway.servers.upstream import Upstream


@pytest.mark.parametrize(
    ("upstream", "label"),
    [
        (Upstream(("npx", "-y", "@modelcontextprotocol/server-filesystem@1.2", "/srv")), "server-filesystem"),
        (Upstream(("/opt/bin/python3.11", "notes_server.py")), "notes_server"),
        (Upstream(("tool", "--token", "mcp_secret", "mcp_live_4f9a")), "tool"),
        (Upstream(url="https://user:secret@tools.example.com:8443/mcp?key=secret"), "tools.example.com"),
    ],
)
def test_a_guard_is_named_for_its_server_and_holds_no_secret(upstream, label):
    assert upstream.guard_name.rpartition("-")[0] == label


def test_the_same_command_in_another_folder_is_another_server(tmp_path, monkeypatch):
    upstream = Upstream(("server", "."))
    here = upstream.guard_name
    monkeypatch.chdir(tmp_path)
    assert upstream.guard_name != here
