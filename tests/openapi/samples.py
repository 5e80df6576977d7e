"""Makes up arguments from a tool's own schema."""

from functools import cache
from random import Random

from hypothesis import Phase, find, settings
from hypothesis import strategies as st

FORMATS = {
    "date-time": "2030-01-02T03:04:05Z",
    "date": "2030-01-02",
    "email": "ayse@shop.example",
    "uri": "https://shop.example/a?b=c&d",
    "uuid": "8f1c2a9e-5b7d-4c3a-9e2f-1a2b3c4d5e6f",
    "byte": "aGk=",
    "ipv4": "192.0.2.1",
}
DEEPEST = 5


@cache
def matching(pattern, shortest, longest):
    texts = st.from_regex(pattern, fullmatch=True, alphabet=st.characters(min_codepoint=33, max_codepoint=126))
    quick = settings(database=None, phases=[Phase.generate], max_examples=300)
    return find(texts, lambda text: shortest <= len(text) <= longest, settings=quick, random=Random(0))


def sample(schema, random, share):
    """`share` is how many of the optional properties to fill in, from 0 to 1."""

    def merged(part):
        if not isinstance(part, dict):
            return {}
        others = [*part.get("allOf", ()), *(random.choice(part[key]) for key in ("oneOf", "anyOf") if key in part)]
        if "$ref" in part:
            others.append(schema["$defs"][part["$ref"].removeprefix("#/$defs/")])
        whole = {}
        for one in (*map(merged, others), part):
            fields = whole.get("properties", {})
            for name, member in one.get("properties", {}).items():
                fields = fields | {name: {"allOf": [fields[name], member]} if name in fields else member}
            whole = whole | one | {"required": whole.get("required", []) + one.get("required", [])}
            whole |= {"properties": fields} if fields else {}
        return {key: value for key, value in whole.items() if key not in ("allOf", "oneOf", "anyOf", "$ref")}

    def value(part, depth):
        part = merged(part)
        if "const" in part or "enum" in part:
            return random.choice(part.get("enum") or [part["const"]])
        kind = part.get("type", "object" if "properties" in part else "array" if "items" in part else "string")
        kind = kind[0] if isinstance(kind, list) else kind
        if kind == "object":
            fields = part.get("properties", {})
            extra = [name for name in fields if depth < DEEPEST and random.random() < share]
            return {name: value(fields.get(name), depth + 1) for name in dict.fromkeys(part["required"] + extra)}
        if kind == "array":
            count = min(part.get("maxItems", 2), 1 if part.get("uniqueItems") else 2) if depth < DEEPEST else 0
            return [value(part.get("items"), depth + 1) for _ in range(max(count, part.get("minItems", 0)))]
        if kind in ("integer", "number"):
            return min(max(1, part.get("minimum", 1), part.get("exclusiveMinimum", 0) + 1), part.get("maximum", 10**9))
        if kind != "string":
            return {"boolean": random.random() < 0.5, "null": None}[kind]
        shortest, longest = part.get("minLength", 1), part.get("maxLength", 10**6)
        if part.get("format") in FORMATS:
            return FORMATS[part["format"]]
        if "pattern" in part:
            return matching(part["pattern"], shortest, longest)
        return f"a{random.randrange(1000)} &=+b".ljust(shortest, "x")[:longest].replace(
            " ", " " if longest > 9 else "_"
        )

    return value(schema, 0)
