"""What there is to say about a contract key. The keys themselves are in `keys.py`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias, get_args

from callward.contract.model import Contract, Effect, Mention
from callward.contract.shapes import Shape
from callward.contract.values import Importer, Place

Effects: TypeAlias = tuple[Effect, ...]
EFFECTS: Effects = get_args(Effect)


@dataclass(frozen=True, eq=False, repr=False)
class Key:
    description: str
    """What the key is for, in words for its user."""
    read: Callable[..., Any]
    """Given a value and its `Place`, and its `Reach` if it holds hooks: the value for `Contract`, or ContractError."""
    shape: Shape
    """Its JSON Schema in a file."""
    _: KW_ONLY
    default: Any = None
    """As `Contract` holds it."""
    keeps_none: bool = False
    """None is a value of its own, and does not ask for the default."""
    also_sets: tuple[str, ...] = ()
    """More attributes of `Contract`, None by default. `read` then gives a tuple, with the key's own value first."""
    merge: Callable[[Any, Any], Any] | None = None
    """Joins an earlier entry's value and a later one's. Without it, the later wins."""
    from_file: Callable[[Any, Place, Importer], Any] | None = None
    """Turns what a file holds into what code would give. Functions as hooks are imported without it."""

    hook_variables: tuple[str, ...] | None = None
    """What its hooks can read besides `args` and `caller`. None if it holds no hooks."""
    mentions: Callable[[Any, Place], Iterable[Mention]] | None = None
    """The arguments, hooks and look-ups in its value, which are checked against the tool and the other tools."""
    names_tools: tuple[Effects, str] | None = None
    """The effects that a tool which it names may have, and the advice if it has another."""

    effects: Effects = EFFECTS
    """The effects that may use it."""
    wrong_effect: str | None = None
    """The advice for any other effect, unless the key is simply one for writes."""
    implied: Mapping[Effect, Any] = field(default_factory=dict)
    """What another effect does anyway, and so may state."""
    glob_skips_others: bool = False
    """In a glob, it leaves tools with another effect alone, and is no mistake."""
    check: Callable[[Contract, Place], None] | None = None
    """Where it is given, raises if it does not fit the contract's other keys."""
