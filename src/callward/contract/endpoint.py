"""Reads the `http` key of a contract."""

import re
from urllib.parse import urlsplit

from callward.contract import shapes, values
from callward.contract.file.environment import Expanded, fill
from callward.contract.model import PLACEHOLDER, Argument, HttpEndpoint, Mention
from callward.contract.shapes import about
from callward.contract.values import Place

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
ENDPOINT = shapes.record(
    "method",
    "url",
    method=about("GET and DELETE send the arguments in the query, the others as a JSON body.", shapes.choice(METHODS)),
    url=about("{name} is an argument, encoded so that it stays one segment.", shapes.TEXT),
    headers=about("Sent with every request.", shapes.mapping_of(shapes.STRING)),
    operation_header=about(
        "The header that carries a write's operation id, such as Idempotency-Key.", {"type": ["string", "null"]}
    ),
)


def in_endpoint(endpoint: HttpEndpoint, place: Place) -> list[Mention]:
    return [(place.at("url"), Argument(name)) for name in PLACEHOLDER.findall(endpoint.url)]


def read_endpoint(value: object, place: Place) -> HttpEndpoint:
    given = values.record(value, place, ENDPOINT)
    method = given["method"]
    if type(method) is str:
        method = method.upper()
    headers = {
        _header_name(name, place.at("headers", name)): _header_value(content, place.at("headers", name))
        for name, content in values.mapping(given.get("headers", {}), place.at("headers")).items()
    }
    _check_framing(headers, place.at("headers"))
    operation_header = None
    if "operation_header" in given:
        operation_header = _header_name(given["operation_header"], place.at("operation_header"))
        if operation_header.lower() in map(str.lower, headers):
            raise place.at("operation_header").error("This header carries the operation id. Remove it from `headers`.")
    return HttpEndpoint(
        values.choice(method, place.at("method"), METHODS),
        _url(given["url"], place.at("url")),
        headers,
        operation_header,
    )


def _url(value: object, place: Place) -> str:
    url = values.text(value, place)
    if isinstance(value, Expanded):  # Braces from the environment are data, never a placeholder.
        url = fill(value.written, lambda name: value.values[name].replace("{", "%7B").replace("}", "%7D"))
    url = url.strip()
    authority = re.split(r"[/?#]", url.split("//", 1)[-1])[0]
    if "{" in authority and not re.fullmatch(r"[^@:]*(\.[\w-]+){2}(:\d+)?", authority):
        raise place.error("An argument cannot choose the host. Put {name} in a subdomain, the path or the query.")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise place.error("This must be a whole URL on one line, such as https://shop.example/orders/{order_id}.")
    if re.search(r"[{}]", PLACEHOLDER.sub("", url)):
        raise place.error("A brace here is not part of a {name} placeholder. Close it, or write it as %7B or %7D.")
    return url


def _check_framing(headers: dict[str, str], place: Place) -> None:
    for name, content in headers.items():
        if name.lower() in ("content-length", "transfer-encoding"):
            raise place.at(name).error("This header is set for each request. Remove it.")
        if name.lower() == "content-type" and "json" not in content.lower():
            raise place.at(name).error("The body is always JSON. For another encoding, back the tool with `python`.")


def _header_name(value: object, place: Place) -> str:
    name = values.text(value, place)
    if not HEADER_NAME.fullmatch(name):
        raise place.error("A header's name has only ASCII letters, digits and marks such as -, with no space or colon.")
    return name


def _header_value(value: object, place: Place) -> str:
    if not isinstance(value, str):
        raise place.expected("text (put it in quotes)", value)
    content = value.strip()
    if not re.fullmatch(r"[\t -~]*", content):
        raise place.error("A header's value must be ASCII text on one line.")
    return content
