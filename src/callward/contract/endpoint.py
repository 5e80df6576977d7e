"""Reads the `http` key of a contract."""

from collections.abc import Iterator

from callward.contract import shapes, values
from callward.contract.auth import AUTH, read_auth
from callward.contract.http_values import header_name, header_value, read_url
from callward.contract.model import PLACEHOLDER, Argument, Credential, HttpEndpoint, Mention, OAuthClient, Parameter
from callward.contract.shapes import about
from callward.contract.values import Place

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
BODIES = ("json", "form", "nested_form", "multipart", "text", "none")
_PAIR_STYLES = ("form", "spaceDelimited", "pipeDelimited", "deepObject", "json")
STYLES = {
    "path": ("simple", "label", "matrix", "json"),
    "query": _PAIR_STYLES,
    "header": ("simple", "json"),
    "body": _PAIR_STYLES,
}
"""By place. All but `json` are OpenAPI's."""
_FRAMING = ("content-length", "transfer-encoding")
NEVER_ARGUMENTS = (*_FRAMING, "host", "connection", "upgrade", "content-type", "content-encoding", "accept-encoding")
"""Headers that say how to read the request, and not what it asks."""

_PARAMETER = shapes.record(
    "in",
    **{"in": about("Where the argument goes.", shapes.choice(STYLES))},
    name=about("Its name there, if that is not the argument's own.", shapes.TEXT),
    style=about(
        "How a list or an object is written: as in OpenAPI, or as JSON text.",
        shapes.choice(dict.fromkeys(style for styles in STYLES.values() for style in styles)),
    ),
    explode=about("Writes each item separately, as in OpenAPI. By default, only under style form.", shapes.FLAG),
)
ENDPOINT = shapes.record(
    "method",
    "url",
    method=about(
        "POST, PUT and PATCH send the arguments as a JSON body, the others in the query.", shapes.choice(METHODS)
    ),
    url=about("{name} is an argument, encoded so that it stays one segment.", shapes.TEXT),
    headers=about("Sent with every request.", shapes.mapping_of(shapes.STRING)),
    operation_header=about(
        "The header that carries a write's operation id, such as Idempotency-Key.", {"type": ["string", "null"]}
    ),
    parameters=about(
        "The places of arguments, where the URL and the method do not say.",
        shapes.mapping_of(shapes.either(shapes.choice(STYLES), _PARAMETER)),
    ),
    body=about("How the body is written. With none, the arguments go in the query.", shapes.choice(BODIES)),
    body_argument=about("The argument that is the whole body, such as a list.", shapes.TEXT),
    auth=about("How requests are signed in. In code, also an httpx2.Auth, or a function of the caller.", AUTH),
)


def in_endpoint(endpoint: HttpEndpoint, place: Place) -> list[Mention]:
    return [
        *((place.at("url"), Argument(name)) for name in PLACEHOLDER.findall(endpoint.url)),
        *((place.at("parameters", name), Argument(name)) for name in endpoint.parameters),
        *((place.at("body_argument"), Argument(name)) for name in [endpoint.body_argument] if name),
    ]


def secrets_of(endpoint: HttpEndpoint) -> Iterator[str]:
    for header, value in endpoint.headers.items():
        if not header.lower().startswith(("accept", "content-", "user-agent")):
            yield value.rpartition(" ")[2]  # the last word, as in `Bearer TOKEN`
    for one in endpoint.auth:
        if isinstance(one, Credential | OAuthClient):
            yield from one.secrets


def read_endpoint(value: object, place: Place) -> HttpEndpoint:
    given = values.record(value, place, ENDPOINT)
    method = given["method"]
    if type(method) is str:
        method = method.upper()
    endpoint = HttpEndpoint(
        values.choice(method, place.at("method"), METHODS),
        read_url(given["url"], place.at("url")),
        {
            header_name(name, place.at("headers", name)): header_value(content, place.at("headers", name))
            for name, content in values.mapping(given.get("headers", {}), place.at("headers")).items()
        },
        header_name(given["operation_header"], place.at("operation_header")) if "operation_header" in given else None,
        {
            name: _parameter(name, written, place.at("parameters", name))
            for name, written in values.mapping(given.get("parameters", {}), place.at("parameters")).items()
        },
        values.choice(given["body"], place.at("body"), BODIES) if "body" in given else None,
        values.text(given["body_argument"], place.at("body_argument")) if "body_argument" in given else None,
        read_auth(given.get("auth", ()), place.at("auth")),
    )
    _check_headers(endpoint, place)
    _check_places(endpoint, place)
    return endpoint


def _parameter(argument: str, value: object, place: Place) -> Parameter:
    given = values.record({"in": value} if isinstance(value, str) else value, place, _PARAMETER)
    where = values.choice(given["in"], place, STYLES)
    name = (header_name if where == "header" else values.text)(given.get("name", argument), place.at("name"))
    style = STYLES[where][0] if "explode" in given or where in ("path", "header") else None
    if "style" in given:
        style = values.choice(given["style"], place.at("style"), STYLES[where])
    return Parameter(where, name, style, values.flag(given.get("explode", style == "form"), place.at("explode")))


def _check_headers(endpoint: HttpEndpoint, place: Place) -> None:
    """Each header has one source, so that no argument can replace a credential or the operation id."""
    for name, content in endpoint.headers.items():
        if name.lower() in _FRAMING:
            raise place.at("headers", name).error("This header is set for each request. Remove it.")
        if name.lower() == "content-type" and not _names_encoding(content.lower(), endpoint.encoding):
            raise place.at("headers", name).error("This is not how the body is written. Say that with `body`.")
    taken = {name.lower() for name in endpoint.headers}
    if operation_header := (endpoint.operation_header or "").lower():
        if operation_header in taken:
            raise place.at("operation_header").error("This header carries the operation id. Remove it from `headers`.")
        taken.add(operation_header)
    signed = [one.name for one in endpoint.auth if isinstance(one, Credential) and one.place == "header"]
    for name in signed + ["authorization" for one in endpoint.auth if isinstance(one, OAuthClient)]:
        if name in taken:
            raise place.at("auth").error(f"The header {name} is set twice. Keep one.")
        taken.add(name)
    taken.update(NEVER_ARGUMENTS, ("authorization", "proxy-authorization", "cookie"))
    for argument, parameter in endpoint.parameters.items():
        if parameter.place == "header":
            if parameter.name.lower() in taken:
                raise place.at("parameters", argument).error(f"An argument cannot set the header {parameter.name}.")
            taken.add(parameter.name.lower())


def _names_encoding(content_type: str, encoding: str) -> bool:
    if encoding in ("json", "none"):
        return "json" in content_type
    return encoding == "text" or (encoding != "multipart" and "urlencoded" in content_type)


def _check_places(endpoint: HttpEndpoint, place: Place) -> None:
    whole, encoding, in_url = endpoint.body_argument, endpoint.encoding, PLACEHOLDER.findall(endpoint.url)
    if encoding == "text" and not whole:
        raise place.at("body").error("Add `body_argument`: the argument that holds the text.")
    if whole and (encoding == "none" or whole in endpoint.parameters):
        raise place.at("body_argument").error("This needs a body, and cannot be among `parameters` too.")
    for argument, parameter in endpoint.parameters.items():
        here = place.at("parameters", argument)
        if parameter.place == "path" and argument not in in_url:
            raise here.error(f"Put {{{argument}}} in the URL.")
        if parameter.place == "body" and (whole or encoding == "none"):
            raise here.error("This request has no body with fields. Add `body`, or remove `body_argument`.")
        if parameter.place == "body" and parameter.style and encoding == "json":
            raise here.error("A field of a JSON body has no style.")
