"""Finds a slip in the path of a nested argument under `sources`, which would otherwise guard nothing."""

from callward.checks.schema.document import Document
from callward.checks.schema.shape import Shape
from callward.contract.limits import steps_of
from callward.contract.model import Contract, Schema
from callward.contract.values import Place, suggest


def check_source_paths(contract: Contract, schema: Schema | None) -> None:
    """Raises where the schema lists an object's fields, says nothing of others, and lacks the one that is named."""
    for path in contract.sources:
        if "." not in path or not schema:
            continue
        first, *rest = steps_of(path)
        shape = Shape.of(Document(schema, for_arguments=True).root).member(first)
        for step in rest:
            if shape.other_items.possible:
                shape = shape.other_items
            is_open = any(part.keywords.get("additionalProperties") not in (None, False) for part in shape.possible)
            if shape.properties and step not in shape.properties and not (is_open or shape.has_patterns):
                place = Place(contract.name, ("sources", path))
                raise place.error(f"The argument has no field {step!r}. {suggest(step, shape.properties)}")
            shape = shape.member(step)
