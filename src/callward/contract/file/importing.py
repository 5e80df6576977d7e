"""Imports the `module:function` names in a contract file."""

import functools
import importlib
import re
import sys
import traceback
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from callward.contract.file.environment import Expanded
from callward.contract.values import Place, suggest

_TARGET = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")


def import_target(target: object, folder: Path, place: Place) -> Any:
    if isinstance(target, Expanded):
        raise place.error("The environment cannot choose which code runs. Write module:name here.")
    found = _TARGET.fullmatch(target) if isinstance(target, str) else None
    if not found or found[1].endswith(".py"):
        raise place.error("Write this as module:name, such as shop.tools:reserve, with no .py and no folder.")
    try:
        module = _import(found[1], str(folder))
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{found[1]}.".startswith(f"{error.name}."):
            raise place.error(f"There is no module {found[1]!r} beside the file or installed.") from None
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if isinstance(error, SyntaxError) else f" ({frame.filename}, line {frame.lineno})"
        raise place.error(f"Importing {found[1]!r} raised {type(error).__name__}: {error}{where}") from None
    try:
        return functools.reduce(getattr, found[2].split("."), module)
    except AttributeError:
        public = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
        raise place.error(f"The module {found[1]!r} has no {found[2]!r}. {suggest(found[2], public)}") from None


def _import(name: str, folder: str) -> ModuleType:
    importlib.invalidate_caches()
    top = name.partition(".")[0]
    beside = PathFinder.find_spec(top, [folder])
    if beside and beside.origin and top in sys.modules and not _is_from(sys.modules[top], beside.origin):
        # The name is taken, perhaps by the `tools.py` of another contract file, whose functions must not run instead.
        package = "_callward_" + folder.encode(errors="surrogateescape").hex()
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [folder]
        sys.modules.setdefault(package, module_from_spec(spec))
        name = f"{package}.{name}"
    sys.path.insert(0, folder)
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(folder)
        if beside and folder not in sys.path:  # For imports inside functions. At the end, it hides nothing.
            sys.path.append(folder)


def _is_from(module: ModuleType, origin: str) -> bool:
    file = getattr(module, "__file__", None)
    return file is not None and Path(file).resolve() == Path(origin).resolve()
