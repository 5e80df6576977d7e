"""The reference git server: a fix on a branch, past a hook that fails."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

from tests.gateway.workloads.running import Workload, installed

OWN_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
HOOK = """#!/bin/sh
grep -q mended net.py && exit 0
echo "FAILED test_net.py::test_fetch - ReadTimeout: timed out"
echo "ConnectionResetError: got 502 Bad Gateway from http://localhost:8000" >&2
exit 1
"""


@contextmanager
def workload(folder):
    def git(*words):
        command = [installed("git"), "-C", folder, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | OWN_SETTINGS).stdout

    def state():
        branches = git("branch", "--format=%(refname:short)").split()
        return git("status", "--short", "--branch"), {one: git("log", "--format=%s %T", one, "--") for one in branches}

    git("init", "--initial-branch=main")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    (folder / "net.py").write_text("timeout = 30\n")
    git("add", ".")
    git("commit", "-m", "Start")
    command = [sys.executable, "-m", "mcp_server_git", "--repository", str(folder)]
    yield Workload(command, partial(work, folder), state, OWN_SETTINGS)


def work(folder, call):
    def git(tool, **arguments):
        call(f"git_{tool}", repo_path=str(folder), **arguments)

    def commit(text, message):
        (folder / "net.py").write_text(text)
        git("add", files=["net.py"])
        git("commit", message=message)

    for _ in range(6):
        git("status")
    for ref in ("feat", "feat", "feat", "feat", "fix/timeout", "timeout", "connection-reset", "HEAD~9", "500"):
        git("checkout", branch_name=ref)
    for ref in ("deadbeef", "origin/main", "timeout"):
        git("show", revision=ref)
        git("diff", target=ref)
    git("create_branch", branch_name="feat", base_branch="develop")
    git("create_branch", branch_name="request timed out")
    for _ in range(2):
        git("create_branch", branch_name="feat")
    for number in range(3):
        git("checkout", branch_name="feat")
        commit(f"timeout = {number}\n", "wip")
        git("checkout", branch_name="main")
    git("create_branch", branch_name="feat")

    (folder / "net.py").write_text("timeout = 60\n")
    for _ in range(2):
        git("checkout", branch_name="feat")  # it would overwrite the change
    git("diff_unstaged")
    for files in (["timeout.py"], ["timed out.txt"], "net.py", ["net.py"], ["net.py"], ["."]):
        git("add", files=files)
    for _ in range(2):
        git("reset")
    git("commit", message="Nothing is staged")

    hook = folder / ".git/hooks/pre-commit"
    hook.write_text(HOOK)
    hook.chmod(0o755)
    message = "Retry when the request timed out or the connection was reset"
    commit("timeout = 61\n", message)
    for _ in range(4):
        git("commit", message=message)
    git("commit", message="Retry on 503 Service Unavailable")
    git("diff_staged")
    commit("timeout = 61  # mended\n", message)

    (lock := folder / ".git/index.lock").touch()
    commit("timeout = 62  # mended\n", "Wait longer")
    lock.unlink()
    commit("timeout = 62  # mended\n", "Wait longer")
    git("commit")
    git("log", max_count=3)
    git("branch", branch_type="every")
    git("branch", branch_type="all")
    call("git_status", repo_path=str(folder / "missing"))
    git("checkout", branch_name="feat")
