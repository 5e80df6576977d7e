"""Turns an operation's security requirement into `auth`, with a variable of the environment for each credential."""

import re
from typing import Any
from unicodedata import normalize

from callward.openapi.document import Json, OpenApiDocument, Unusable, mapping, sequence, words
from callward.openapi.yaml_text import Variables

_CREDENTIAL = re.compile(r"(x.)?(.*api.?(key|token|secret)|(access|auth|bearer).?token|client.?secret|authorization)")


class Security:
    def __init__(self, document: OpenApiDocument) -> None:
        self._document = document
        components = document.root.get("components")
        schemes = components.get("securitySchemes") if isinstance(components, dict) else None
        self._schemes: Json = schemes if isinstance(schemes, dict) else {}
        unaccented = normalize("NFD", document.title).encode("ascii", "ignore").decode()
        self._prefix = "_".join(re.findall(r"[A-Za-z][A-Za-z0-9]*", unaccented)[:3]).upper() or "API"
        self._owners: dict[str, str] = {}
        self.hints: dict[str, str] = {}
        """What to put in each variable."""

    def variable(self, meaning: str, owner: str, hint: str) -> Variables:
        """Two schemes never share one."""
        name = stem = f"{self._prefix}_{meaning}"
        number = 1
        while self._owners.setdefault(name, owner) != owner:
            name = f"{stem}_{(number := number + 1)}"
        self.hints[name] = hint
        return Variables(f"${{{name}}}")

    def auth(self, operation: Json) -> list[Json]:
        """The first alternative that can be used. One that asks for nothing comes last."""
        written = operation.get("security")
        options = sequence(self._document.root.get("security") if written is None else written, "`security`")
        trouble = None
        for option in sorted(options, key=lambda option: not option):
            try:
                return [self._one(name, scopes) for name, scopes in mapping(option, "A security requirement").items()]
            except Unusable as error:
                trouble = trouble or error
        if trouble:
            raise trouble
        return []

    def is_credential(self, place: str, name: str) -> bool:
        """Whether a parameter is one, by a scheme's word or by its name."""
        keys = (scheme for scheme in self._schemes.values() if isinstance(scheme, dict))
        if any((one.get("in"), words(one.get("name")).lower()) == (place, name.lower()) for one in keys):
            return True
        return place != "path" and bool(
            _CREDENTIAL.fullmatch(name.lower()) or (place, name.lower()) == ("header", "token")
        )

    def api_key(self, place: str, name: str) -> Json:
        key = self.variable("KEY", f"{place} {name.lower()}", f"the whole value of {name}, in the {place}")
        return {"type": "api_key", "in": place, "name": name, "value": key}

    def _one(self, name: str, scopes: Any) -> Json:
        if name not in self._schemes:
            raise Unusable(f"The security scheme {name} is not defined.")
        scheme = self._document.resolve(self._schemes[name], "A security scheme")
        kind = words(scheme.get("scheme") if scheme.get("type") == "http" else scheme.get("type")).lower()
        if kind == "apikey":
            return self.api_key(words(scheme.get("in")), words(scheme.get("name")))
        if kind == "basic":
            return {
                "type": "basic",
                "username": self.variable("USERNAME", name, f"the user's name for {name}"),
                "password": self.variable("PASSWORD", name, "its password, which may be empty"),
            }
        flows = mapping(scheme.get("flows"), "`flows`")
        if kind == "oauth2" and "clientCredentials" in flows:
            stated = words(mapping(flows["clientCredentials"], "A flow").get("tokenUrl"))
            client = {
                "type": "oauth",
                "token_url": self.variable("TOKEN_URL", name, f"where tokens are issued; the document says {stated}"),
                "client_id": self.variable("CLIENT_ID", name, f"the client's id for {name}"),
                "client_secret": self.variable("CLIENT_SECRET", name, "its secret"),
            }
            return client | ({"scopes": scopes} if scopes else {})
        if kind in ("bearer", "oauth2", "openidconnect"):
            return {"type": "bearer", "token": self.variable("TOKEN", name, f"a bearer token for {name}")}
        raise Unusable(f"It signs in by {kind or 'no known means'}, which a contract file cannot do.")
