"""A framework that is missing, or that has lost a private name, is found at set-up."""

import importlib
import sys

import pytest

PRIVATE_NAMES = [
    *(
        ("langchain", "langgraph._internal._constants", None, name)
        for name in ("CONFIG_KEY_CHECKPOINTER", "CONFIG_KEY_RESUME_MAP", "CONFIG_KEY_SCRATCHPAD", "NULL_TASK_ID")
    ),
    ("openai_agents", "agents.tool", None, "_DEFAULT_FAILURE_HANDLED_ATTR"),
    ("openai_agents", "agents.util._approvals", None, "evaluate_function_tool_approval"),
    ("openai_agents", "agents", "RunContextWrapper", "_get_or_create_approval_entry"),
    ("pydantic_ai", "pydantic_ai", "RunContext", "_output_submitter"),
    ("fastmcp", "fastmcp.server.dependencies", "FastMCPRequestContext", "_srctx"),
]


def import_afresh(adapter, monkeypatch):
    package = f"callward.adapters.{adapter}"
    for name in [name for name in sys.modules if name.startswith(package)]:
        monkeypatch.delitem(sys.modules, name)
    importlib.import_module(package)


@pytest.mark.parametrize(("adapter", "module", "kind", "name"), PRIVATE_NAMES)
def test_a_missing_private_name_is_a_clear_error(adapter, module, kind, name, monkeypatch):
    importlib.import_module(f"callward.adapters.{adapter}")
    owner = getattr(sys.modules[module], kind) if kind else sys.modules[module]
    monkeypatch.delattr(owner, name, raising=False)
    monkeypatch.delitem(getattr(owner, "__dataclass_fields__", {}), name, raising=False)
    with pytest.raises(ImportError, match=f"does not fit the installed version.*{name}"):
        import_afresh(adapter, monkeypatch)


def test_a_missing_framework_names_its_extra(monkeypatch):
    importlib.import_module("callward.adapters.openai_agents")
    monkeypatch.setitem(sys.modules, "agents", None)
    with pytest.raises(ImportError, match=r"pip install \"\.\[openai-agents\]\""):
        import_afresh("openai_agents", monkeypatch)
