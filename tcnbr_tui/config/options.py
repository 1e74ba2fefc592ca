"""Options, each declared once on a dataclass field.

Flags, script `set` lines, Python keywords, recordings and the settings dialog all derive from these declarations.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from tcnbr_tui.config.value_types import ValueType, format_value
from tcnbr_tui.errors import OptionError, suggest_name

_DECLARATION = "declaration"


@dataclass(frozen=True)
class Option:
    """The declaration of one option.

    Attributes:
        name: The serialized name, as in flags and stored scripts. It is independent of the field's name.
        default: The parsed default value.
        value_type: The values that it accepts.
        help: Its description in `--help` and the settings dialog.
        group: The heading that it is listed under.
        affects_list: Whether a change requires a new recommended list.
    """

    name: str
    default: Any
    value_type: ValueType
    help: str
    group: str
    affects_list: bool = True

    @property
    def keyword(self) -> str:
        """The name as a Python keyword argument."""
        return self.name.replace("-", "_")

    @property
    def flag(self) -> str:
        """The name as a command-line flag."""
        return f"-{self.name}" if len(self.name) == 1 else f"--{self.name}"

    def parse(self, value: object) -> Any:
        """Validate and convert `value`, which is text or a Python value.

        Raises:
            OptionError: If `value` is invalid.
        """
        if self.value_type.convert_object is not None:
            converted_value = self.value_type.convert_object(value)
            if converted_value is not None:
                return converted_value
        text = format_value(value).strip()
        try:
            return self.value_type.parse(text)
        except ValueError:
            raise OptionError(f"{self.name} must be {self.value_type.description}, not {text[:80]!r}.") from None


def normalize_option_name(name: str) -> str:
    """Return the option name that `name` spells as a name, a flag or a keyword, in any case."""
    return name.lower().lstrip("-").replace("_", "-")


def declare_option(
    name: str, default: Any, value_type: ValueType, help: str, group: str, *, affects_list: bool = True
) -> Any:
    """Return a dataclass field that holds the value of an `Option` with these attributes."""
    option = Option(name, default, value_type, help, group, affects_list)
    return field(default=default, metadata={_DECLARATION: option})


def declare_option_set(option_set: type["OptionSet"]) -> Any:
    """Return a dataclass field that holds a nested `OptionSet`, whose options join those of its parent."""
    return field(default=option_set(), metadata={_DECLARATION: option_set})


@dataclass(frozen=True)
class OptionSet:
    """Base class of immutable settings. Nested sets share one flat namespace of option names."""

    @classmethod
    def get_options(cls) -> dict[str, Option]:
        """Return every option by name, in depth-first order of declaration."""
        options = {}
        for declaration in _get_declarations(cls).values():
            if isinstance(declaration, Option):
                options[declaration.name] = declaration
            else:
                options.update(declaration.get_options())
        return options

    @classmethod
    def find_option(cls, name: str) -> Option:
        """Return the option that `name` spells as a name, a flag or a keyword.

        Raises:
            OptionError: If there is none. The message suggests the closest name.
        """
        return _find_option(cls.get_options(), str(name))

    def get_value(self, name: str) -> Any:
        """Return the value of the option with exactly this name.

        Raises:
            KeyError: If there is no such option.
        """
        return self.get_values()[name]

    def get_values(self) -> dict[str, Any]:
        """Return every value by option name."""
        values = {}
        for field_name, declaration in _get_declarations(type(self)).items():
            if isinstance(declaration, Option):
                values[declaration.name] = getattr(self, field_name)
            else:
                values.update(getattr(self, field_name).get_values())
        return values

    def format_values(self) -> dict[str, str]:
        """Return every value as text, by option name."""
        return {name: format_value(value) for name, value in self.get_values().items()}

    def replace_values(self, values: Mapping[str, object]) -> Self:
        """Return a copy with other values, given as text or as Python values by option name or keyword.

        Raises:
            OptionError: If a name or a value is invalid.
        """
        options = self.get_options()
        parsed_values = {}
        for name, value in values.items():
            option = _find_option(options, str(name))
            parsed_values[option.name] = option.parse(value)
        return self.replace_parsed_values(parsed_values)

    def replace_parsed_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with already validated values. Names that belong to other sets are ignored."""
        changes = {}
        for field_name, declaration in _get_declarations(type(self)).items():
            if not isinstance(declaration, Option):
                changes[field_name] = getattr(self, field_name).replace_parsed_values(values)
            elif declaration.name in values:
                changes[field_name] = values[declaration.name]
        return replace(self, **changes) if changes else self


_declarations_by_class: dict[type[OptionSet], dict[str, Option | type[OptionSet]]] = {}


def _get_declarations(option_set: type[OptionSet]) -> dict[str, Option | type[OptionSet]]:
    """Return the option or nested set of each declared field, by field name."""
    if option_set not in _declarations_by_class:
        declared_fields = [member for member in fields(option_set) if member.metadata]
        _declarations_by_class[option_set] = {member.name: member.metadata[_DECLARATION] for member in declared_fields}
    return _declarations_by_class[option_set]


def _find_option(options: Mapping[str, Option], name: str) -> Option:
    option = options.get(normalize_option_name(name))
    if option is None:
        raise OptionError(f"There is no option {name[:80]!r}. {suggest_name(name, options, 'options')}")
    return option
