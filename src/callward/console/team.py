"""The settings of a console that a team shares, and what a provider's claims make of a visitor."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from callward.console.access import LOOPBACK, Visitor
from callward.contract.caller import Caller
from callward.contract.errors import ContractError

_ABOUT_THE_TOKEN = frozenset({"iss", "aud", "azp", "exp", "iat", "nbf", "jti", "sid", "nonce", "at_hash", "c_hash"})


@dataclass(frozen=True, slots=True)
class Team:
    url: str
    """Where browsers reach the proxy."""
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    operators: str
    """`CLAIM=VALUE`, or `*` for everyone whom the provider signs in."""
    id_claim: str
    tenant_claim: str | None
    scope: str

    def __post_init__(self) -> None:
        _require_private("--issuer", self.issuer)
        _require_private("--url", self.url)
        if urlsplit(self.url).path.strip("/"):
            raise ContractError("--url takes no path. Give the console a host name of its own.")
        claim, _, value = self.operators.partition("=")
        if self.operators != "*" and not (claim and value):
            raise ContractError("--operators takes CLAIM=VALUE, such as groups=support, or * for everyone.")
        if self.tenant_claim is not None and not self.tenant_claim.strip():
            raise ContractError("--tenant-claim must not be empty.")

    @property
    def origin(self) -> str:
        """As a browser spells it."""
        parts = urlsplit(self.url.lower())
        return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"

    def visitor(self, claims: Mapping[str, Any]) -> Visitor | None:
        """None for one who is no operator. A missing tenant must never mean every tenant."""
        claim, _, wanted = self.operators.partition("=")
        held = claims.get(claim)
        if self.operators != "*" and wanted not in (held if isinstance(held, list) else [held]):
            return None
        id, tenant = _name(claims.get(self.id_claim)), _name(claims.get(self.tenant_claim or ""))
        if not id or (self.tenant_claim and not tenant):
            return None
        if self.id_claim == "email" and claims.get("email_verified") not in (True, "true"):
            return None  # Anyone could have typed it in.
        tenant = tenant if self.tenant_claim else None
        attributes = {name: value for name, value in claims.items() if name not in _ABOUT_THE_TOKEN}
        return Visitor(_name(claims.get("name")) or id, Caller(id, tenant=tenant, attributes=attributes), tenant)


def _name(claim: object) -> str | None:
    return str(claim) if type(claim) in (str, int) and str(claim).strip() else None


def _require_private(option: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        is_plain = bool(parts.hostname) and parts.port != 0 and not (parts.query or parts.fragment or parts.username)
    except ValueError:
        is_plain = False
    if not (is_plain and (parts.scheme == "https" or (parts.scheme == "http" and LOOPBACK.fullmatch(parts.netloc)))):
        raise ContractError(f"{option} must be an https:// address. Only this machine may be reached by http://.")
