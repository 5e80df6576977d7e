"""The operator's sentences: one module for each language, with the same keys."""

from types import ModuleType

from callward.console.words import en, tr

LANGUAGES: dict[str, ModuleType] = {"en": en, "tr": tr}
