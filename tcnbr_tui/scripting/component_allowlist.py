"""Identifies the instructions that select a component: a scorer, solver, shopper, budget estimator or constraint.

Its name can refer to a class or a file, so the loader, the grader and the web server each authorize it.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from tcnbr_tui.config.components import CLASS_PATH_PATTERN
from tcnbr_tui.errors import AccessError
from tcnbr_tui.scripting.instructions import ScriptLine, Task
from tcnbr_tui.simulation.commands import Set
from tcnbr_tui.simulation.settings import COMPONENT_OPTIONS, Settings, is_external_component

_OPTIONS_WITHOUT_REGISTRY = ("budget", "constraint")

BUILT_IN_COMPONENTS = {option: Settings.find_option(option).value_type.choices for option in COMPONENT_OPTIONS}
"""The keywords that each component option accepts."""


class ComponentReference(NamedTuple):
    """A component that an instruction selects.

    Attributes:
        option: One of `COMPONENT_OPTIONS`.
        name: The option's value: a registered name, a class path or a file path.
    """

    option: str
    name: str

    @property
    def is_built_in(self) -> bool:
        """Whether selecting the component loads no external code or file."""
        return not is_external_component(self.option, self.name)


def get_component_reference(instruction: object) -> ComponentReference | None:
    """Return the component that `instruction` selects. A budget's amount or policy is not a component."""
    if not isinstance(instruction, Set) or instruction.option not in COMPONENT_OPTIONS:
        return None
    option, value = instruction.option, instruction.value
    if option in _OPTIONS_WITHOUT_REGISTRY and not is_external_component(option, value):
        return None
    return ComponentReference(option, str(value).strip())


def authorize_components(lines: Iterable[ScriptLine], settings: Settings, trusted_names: Collection[str] = ()) -> None:
    """Check that `lines` and their tasks' solutions load only classes that the user has chosen.

    Args:
        lines: The script.
        settings: The user's settings. The script may select each class in them again, for the same option.
        trusted_names: Further class paths that the script may load.

    Raises:
        AccessError: A line names any other class.
    """
    for location, instruction in lines:
        if isinstance(instruction, Task):
            authorize_components(instruction.solution, settings, trusted_names)
        component = get_component_reference(instruction)
        if component is None or component.is_built_in or not CLASS_PATH_PATTERN.fullmatch(component.name):
            continue
        configured_spec = settings.get_external_components().get(component.option)
        is_configured = configured_spec and not configured_spec.is_object and configured_spec.name == component.name
        if not is_configured and component.name not in trusted_names:
            prefix = f"{location}: " if location else ""
            raise AccessError(
                f"{prefix}A script may not load code by itself. "
                f"If you trust it, pass --{component.option} {component.name}"
            )
