"""Generators of JSON values and schemas."""

from hypothesis import strategies as st

names = st.sampled_from(["a", "b", "id", "x_id", "a/b", "", "~%é"])
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=4),
    st.sampled_from([3.0, "3", "[1]", '{"a":"1"}', " "]),
)
json_values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3), max_leaves=8
)
json_objects = st.dictionaries(names, json_values, max_size=4)

_TYPES = ["object", "array", "string", "integer", "number", "boolean", "null"]
_LEAVES = [True, False, {}, {"$ref": "#"}, {"$ref": "#/$defs/shared"}, {"enum": [1, "a", None]}, {"const": 3}]
_LEAVES += [{"minimum": 1}, {"pattern": "^(?!a)"}, {"maxLength": 1}, {"required": ["id"]}, {"uniqueItems": True}]
_LEAVES += [{"type": name} for name in _TYPES] + [{"type": "string", "nullable": True}]
_ONE = ["items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"]
_ONE += ["unevaluatedProperties", "unevaluatedItems"]


def _compound(inner):
    keyword = st.one_of(
        st.tuples(st.sampled_from(_ONE), inner),
        st.tuples(
            st.sampled_from(["anyOf", "oneOf", "allOf", "prefixItems", "items"]),
            st.lists(inner, min_size=1, max_size=3),
        ),
        st.tuples(
            st.sampled_from(["properties", "properties", "patternProperties", "dependentSchemas"]),
            st.dictionaries(names, inner, max_size=3),
        ),
    )
    return (
        st.lists(keyword, min_size=1, max_size=3)
        .map(dict)
        .filter(lambda part: not ("prefixItems" in part and type(part.get("items")) is list))
    )


_parts = st.recursive(st.sampled_from(_LEAVES), _compound, max_leaves=6)
schemas = st.builds(lambda root, shared: {**root, "$defs": {"shared": shared}}, _compound(_parts), _parts)
nonsense_schemas = st.dictionaries(
    st.sampled_from([*_ONE, "$ref", "$id", "$schema", "type", "enum", "properties", "required", "nullable", "pattern"]),
    json_values,
    max_size=3,
)
