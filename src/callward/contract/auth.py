"""Reads the `auth` key of an HTTP endpoint."""

import sys
from binascii import b2a_base64
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus

from callward.contract import shapes, values
from callward.contract.http_values import header_name, header_value, read_url
from callward.contract.model import Credential, OAuthClient
from callward.contract.shapes import STRING, TEXT, Shape, about
from callward.contract.values import Place

KEY_PLACES = ("header", "query", "cookie")
_CLIENT_PLACES = ("header", "body")


def _kind(name: str, description: str, /, *required: str, **keys: Shape) -> tuple[str, Shape]:
    return name, shapes.record("type", *required, type=about(description, shapes.choice([name])), **keys)


_KINDS = dict(
    [
        _kind("bearer", "A token that does not change.", "token", token=about("The token.", TEXT)),
        _kind(
            "basic",
            "HTTP Basic authentication.",
            "username",
            username=about("The user's name, or an API key that stands for one.", STRING),
            password=about("Empty by default.", STRING),
        ),
        _kind(
            "api_key",
            "A key in a header, the query or a cookie.",
            "name",
            "value",
            name=about("The name of the header, parameter or cookie.", TEXT),
            value=about("The key.", TEXT),
            **{"in": about("Where the key goes.", shapes.choice(KEY_PLACES), default="header")},
        ),
        _kind(
            "oauth",
            "OAuth client credentials. The token is fetched, shared and renewed for you.",
            "token_url",
            "client_id",
            "client_secret",
            token_url=about("Where tokens are issued.", TEXT),
            client_id=about("The client's id.", TEXT),
            client_secret=about("The client's secret.", TEXT),
            scopes=about("The scopes to ask for.", shapes.list_of(TEXT)),
            form=about("More fields for the token request, such as audience.", shapes.mapping_of(TEXT)),
            **{"in": about("Where the id and the secret go.", shapes.choice(_CLIENT_PLACES), default="header")},
        ),
    ]
)
AUTH = shapes.either(*_KINDS.values(), shapes.list_of(shapes.either(*_KINDS.values())))


def read_auth(value: object, place: Place) -> tuple[Any, ...]:
    listed = values.entries(value, place) if isinstance(value, list | tuple) else [(value, place)]
    read = tuple(_one(*entry) for entry in listed)
    if sum(not isinstance(one, Credential) for one in read) > 1:
        raise place.error("Only one of these can be `oauth`, an httpx2.Auth or a function.")
    return read


def is_httpx_auth(value: object) -> bool:
    """Whoever made one has imported httpx2, so we need not."""
    return isinstance(value, getattr(sys.modules.get("httpx2"), "Auth", ()))


def basic(username: str, password: str) -> Credential:
    encoded = b2a_base64(f"{username}:{password}".encode(), newline=False).decode()
    return Credential("header", "authorization", f"Basic {encoded}", (encoded, password or username))


def _one(value: object, place: Place) -> object:
    if is_httpx_auth(value) or (callable(value) and not isinstance(value, type)):
        return value
    if not isinstance(value, Mapping):
        raise place.expected("a mapping with a `type`, an httpx2.Auth, or a function of the caller", value)
    kind = values.choice(value.get("type"), place.at("type"), _KINDS)
    given = values.record(value, place, _KINDS[kind])
    if kind == "bearer":
        token = header_value(values.text(given["token"], place.at("token")), place.at("token"))
        return Credential("header", "authorization", f"Bearer {token}", (token,))
    if kind == "basic":
        username, password = (
            values.text_or_blank(given.get(key, ""), place.at(key)) for key in ("username", "password")
        )
        if ":" in username:
            raise place.at("username").error("Basic authentication cannot carry a name with a colon in it.")
        return basic(username, password)
    return _api_key(given, place) if kind == "api_key" else _oauth(given, place)


def _api_key(given: Mapping[str, Any], place: Place) -> Credential:
    where = values.choice(given.get("in", "header"), place.at("in"), KEY_PLACES)
    name, key = (values.text(given[part], place.at(part)).strip() for part in ("name", "value"))
    if where != "query":
        name, key = header_name(name, place.at("name")), header_value(key, place.at("value"))
    return Credential(where, name.lower() if where == "header" else name, key, (key.rpartition(" ")[2],))


def _oauth(given: Mapping[str, Any], place: Place) -> OAuthClient:
    url = read_url(given["token_url"], place.at("token_url"))
    if "{" in url:
        raise place.at("token_url").error("A token URL takes no arguments.")
    client, secret = (values.text(given[key], place.at(key)).strip() for key in ("client_id", "client_secret"))
    form = {"grant_type": "client_credentials"}
    if scopes := values.names(given.get("scopes", ()), place.at("scopes")):
        form["scope"] = " ".join(scopes)
    for name, content in values.mapping(given.get("form", {}), place.at("form")).items():
        form[name] = values.text(content, place.at("form", name))
    if values.choice(given.get("in", "header"), place.at("in"), _CLIENT_PLACES) == "body":
        return OAuthClient(url, (*form.items(), ("client_id", client), ("client_secret", secret)), None, (secret,))
    header = basic(quote_plus(client), quote_plus(secret))  # encoded twice, as RFC 6749 says in 2.3.1
    return OAuthClient(url, tuple(form.items()), header.value, (secret, *header.secrets))
