"""References to pluggable components, such as scorers and solvers."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tcnbr_tui.config.value_types import ValueType, format_alternatives

CLASS_PATH_PATTERN = re.compile(r"[\w.]+:\w+")
"""Matches the import path of a user's class, `package.module:Name`."""

_COMPONENT_METHODS = ("score", "solve", "choose_action", "estimate_budget", "is_satisfied")


@dataclass(frozen=True)
class ComponentSpec:
    """Identifies a component by name, or holds a user's class or instance.

    Attributes:
        name: A registry key, a class path or a file path. For an object, it is only a display name.
        source: The class or instance, if the spec holds one.
        identity: Distinguishes objects with the same name. Unlike `id`, it survives pickling.
    """

    name: str
    source: Any = field(default=None, compare=False)
    identity: bytes = field(default=b"", repr=False)

    @classmethod
    def from_object(cls, source: Any, name: str = "") -> Self:
        """Return a new spec for a class or an instance. The default `name` is its custom `repr` or its class path."""
        return cls(name or _describe_object(source), source, os.urandom(8))

    @property
    def is_object(self) -> bool:
        """Whether the spec holds a class or an instance, so that `name` must not be looked up."""
        return bool(self.identity)

    def __str__(self) -> str:
        return self.name


def _describe_object(source: Any) -> str:
    source_class = source if isinstance(source, type) else type(source)
    if source_class is not source and "__repr__" in vars(source_class):
        return repr(source)[:80]
    return f"{source_class.__module__}:{source_class.__name__}"


def make_component_type(
    registered_names: Collection[str], is_external: Callable[[str], object], *external_forms: str
) -> ValueType:
    """Return a value type that parses a `ComponentSpec`, and also accepts a class or an instance.

    Args:
        registered_names: The built-in components, which match in any case.
        is_external: Tells whether other text names a user's class or file.
        external_forms: Describe such text in the error message.
    """

    def parse_spec(text: str) -> ComponentSpec:
        if text.lower() in registered_names:
            return ComponentSpec(text.lower())
        if "\0" in text or not is_external(text):
            raise ValueError(text)
        return ComponentSpec(text)

    description = format_alternatives((*registered_names, *external_forms))
    return ValueType(description, parse_spec, "NAME", tuple(registered_names), convert_object=_convert_to_spec)


def allow_plugins(value_type: ValueType) -> ValueType:
    """Extend `value_type` so that a class path, a class or an instance parses to a `ComponentSpec`."""

    def parse_value(text: str) -> Any:
        return ComponentSpec(text) if CLASS_PATH_PATTERN.fullmatch(text) else value_type.parse(text)

    description = f"{value_type.description}, or package.module:Name"
    return replace(
        value_type, description=description, parse=parse_value, choices_only=False, convert_object=_convert_to_spec
    )


def _convert_to_spec(value: object) -> ComponentSpec | None:
    if isinstance(value, ComponentSpec):
        return value if value.is_object else None
    if isinstance(value, type) or any(hasattr(value, method_name) for method_name in _COMPONENT_METHODS):
        return ComponentSpec.from_object(value)
    return None
