"""Calls each imported tool, and asks openapi-core about the requests that a receiver got."""

import os
import re
from random import Random
from unittest.mock import patch
from urllib.parse import unquote

from jsonschema_path import SchemaPath
from openapi_core.testing import MockRequest
from openapi_core.validation.request.validators import V30RequestValidator, V31RequestValidator
from werkzeug.datastructures import ImmutableMultiDict

from callward import Caller, Guard
from callward.openapi.contracts import import_document
from callward.openapi.document import OpenApiDocument
from tests.openapi.samples import sample

SHARES = (0, 0.3, 0.6, 1)


def load(text, folder, receiver):
    """A guard for an imported file, with every address set to the receiver's."""
    (folder / "tools.yaml").write_text(text, encoding="utf-8")
    names = set(re.findall(r"\$\{(\w+)\}", text)) - set(os.environ)
    variables = {name: f"{receiver.url}/token" if "URL" in name else f"secret-{name}" for name in names}
    receiver.routes["/token"] = lambda request: (200, {"access_token": "issued"})
    receiver.routes["/"] = lambda request: (200, {})
    with patch.dict(os.environ, variables):
        return Guard.from_file(folder / "tools.yaml", journal=folder / "journal.db")


def validator_for(path, url):
    document = OpenApiDocument(path)
    for item in document.root["paths"].values():
        for holder in (item, *item.values()):
            if isinstance(holder, dict):
                holder.pop("servers", None)
    spec = SchemaPath.from_dict(document.root | {"servers": [{"url": url}]})
    validator = (V30RequestValidator if document.is_3_0 else V31RequestValidator)(spec)

    def complaints(request):
        seen = MockRequest(
            url,
            request.method,
            unquote(request.path),
            args=ImmutableMultiDict(request.query),
            headers=dict(request.headers),
            data=request.content,
            content_type=request.headers["Content-Type"] or "",
        )
        try:
            return [f"{error} {error.__cause__}"[:600] for error in validator.iter_errors(seen)]
        except TypeError as error:
            return [f"The validator failed: {error}"]

    return complaints


def troubles_by_tool(path, folder, receiver):
    """For each tool, what went wrong with any of its calls: from the fewest arguments to all of them."""
    complaints, troubles = validator_for(path, receiver.url), {}
    with load(import_document(path, receiver.url).text, folder, receiver) as guard:
        assert len(guard.tools("anthropic")) == len(guard.tools("openai"))  # neither rejects a tool
        for tool in guard.tools("mcp"):
            name, random = tool["name"], Random(0)
            troubles[name] = []
            for share in SHARES:
                caller = Caller(f"{name}-{share}")
                # Chance may fit two members of a oneOf, so fewer fields are tried until the schema is met.
                for attempt in range(30):
                    args = sample(tool["inputSchema"], random, share * 0.9**attempt)
                    if guard.check(name, args, caller).status == "draft":
                        break
                outcome = guard.call(name, args, caller)
                troubles[name] += complaints(receiver.requests[-1]) if outcome.status == "done" else [outcome.for_model]
    return troubles
