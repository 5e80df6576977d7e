"""Reads the URLs and headers of a contract."""

import re
from urllib.parse import urlsplit

from callward.contract import values
from callward.contract.file.environment import Expanded, fill
from callward.contract.model import PLACEHOLDER
from callward.contract.values import Place

HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
HEADER_VALUE = re.compile(r"([!-~]([\t -~]*[!-~])?)?")


def read_url(value: object, place: Place) -> str:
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


def header_name(value: object, place: Place) -> str:
    name = values.text(value, place)
    if not HEADER_NAME.fullmatch(name):
        raise place.error("A header's name has only ASCII letters, digits and marks such as -, with no space or colon.")
    return name


def header_value(value: object, place: Place) -> str:
    if not isinstance(value, str):
        raise place.expected("text (put it in quotes)", value)
    content = value.strip()
    if not HEADER_VALUE.fullmatch(content):
        raise place.error("A header's value must be ASCII text on one line.")
    return content
