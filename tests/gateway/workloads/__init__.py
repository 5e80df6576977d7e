"""A coding agent's everyday calls to real MCP servers, with its ordinary mistakes and retries."""

from tests.gateway.workloads import browser, files, git, memory, sql

WORKLOADS = {module.__name__.rpartition(".")[2]: module.workload for module in (files, git, memory, sql, browser)}
