"""Runs the same scenarios on each framework, with and without Callward, and counts what the receiver recorded."""

import os

os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
}
