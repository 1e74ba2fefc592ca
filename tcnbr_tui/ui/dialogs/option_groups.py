"""Chooses the options that the settings dialog lists, and their order."""

from collections.abc import Mapping
from typing import NamedTuple

from tcnbr_tui.config.choices import Mode
from tcnbr_tui.scoring.registry import SCORERS
from tcnbr_tui.simulation.settings import REACTIVE_SHOPPER, REPLAY_SHOPPER, BehaviourSettings, Settings

# The groups of these options are listed first.
_LEADING_OPTIONS = ("budget", "scorer", "shopper")


class _Dependency(NamedTuple):
    """An option applies only while the option `parent` has `value`."""

    parent: str
    value: str


def _collect_dependencies() -> dict[str, _Dependency]:
    dependencies = {
        "swap-rule": _Dependency("mode", Mode.SWAP),
        "second-thoughts": _Dependency("shopper", REPLAY_SHOPPER.name),
    }
    dependencies |= dict.fromkeys(BehaviourSettings.get_options(), _Dependency("shopper", REACTIVE_SHOPPER.name))
    for scorer_name, entry in SCORERS.items():
        if entry.config_type is not None:
            dependencies |= dict.fromkeys(entry.config_type.get_options(), _Dependency("scorer", scorer_name))
    return dependencies


_DEPENDENCIES = _collect_dependencies()


def group_applicable_options(values: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the names of the options that have an effect, by group.

    An option that applies only to one scorer, mode or shopper directly follows the option that selects it.

    Args:
        values: The text of every option's value, by name.
    """
    options = Settings.get_options()
    groups: dict[str, list[str]] = {options[name].group: [] for name in _LEADING_OPTIONS}
    for name, option in options.items():
        if name in _DEPENDENCIES:
            continue
        selection = _Dependency(name, values[name])
        dependent_names = [dependent for dependent, dependency in _DEPENDENCIES.items() if dependency == selection]
        groups.setdefault(option.group, []).extend([name, *dependent_names])
    return groups
