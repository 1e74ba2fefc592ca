"""Adapts a user's constraint, whose methods take one product at a time, to the array interface of `constraints`."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.errors import PluginError
from tcnbr_tui.plugins import resolve_plugin, wrap_plugin_errors
from tcnbr_tui.selection.constraints import (
    PLUGIN_CONSTRAINT_NAME,
    Constraint,
    ConstraintContext,
    FilterConstraint,
    GroupConstraint,
    LinearConstraint,
    ListedProduct,
)

_MAX_ABSOLUTE_INTEGER = 10**13


class _PluginConstraint(Constraint):
    """Calls the user's constraint, and reports its exceptions and invalid results as a `PluginError`."""

    name = PLUGIN_CONSTRAINT_NAME

    def __init__(self, plugin: Any, plugin_name: str) -> None:
        super().__init__(plugin.value, plugin.context)
        self._plugin = plugin
        self._plugin_name = plugin_name

    def is_satisfied(self, listed: Sequence[ListedProduct], cart: Sequence[ListedProduct]) -> bool:
        with wrap_plugin_errors(self.name, self._plugin_name):
            return bool(self._plugin.is_satisfied(listed, cart))

    def _apply_elementwise(self, function: Callable[..., Any], dtype: type, *arguments: Any) -> Any:
        """Call `function` once for scalar `arguments`, or once for each row of array `arguments`."""
        with wrap_plugin_errors(self.name, self._plugin_name):
            if np.ndim(arguments[0]) == 0:
                return function(*map(int, arguments))
            return np.fromiter(map(function, *(array.tolist() for array in arguments)), dtype)

    def _validate_integer(self, subject: str, value: object, minimum: int = -_MAX_ABSOLUTE_INTEGER) -> int:
        if not isinstance(value, Integral | np.bool_) or not minimum <= int(value) <= _MAX_ABSOLUTE_INTEGER:
            raise PluginError(
                f"The constraint {self._plugin_name} is invalid: {subject} must be an integer from {minimum:,} to "
                f"{_MAX_ABSOLUTE_INTEGER:,}, not {value!r:.80}."
            )
        return int(value)


class _PluginFilter(_PluginConstraint, FilterConstraint):
    def accepts_product(self, product: Any) -> Any:
        return self._apply_elementwise(lambda index: bool(self._plugin.accepts_product(index)), np.bool_, product)


class _PluginLinear(_PluginConstraint, LinearConstraint):
    def get_weight(self, product: Any, quantity: Any) -> Any:
        return self._apply_elementwise(self._get_item_weight, np.int64, product, quantity)

    def get_bound(self) -> int:
        with wrap_plugin_errors(self.name, self._plugin_name):
            return self._validate_integer("the result of get_bound", self._plugin.get_bound())

    def _get_item_weight(self, product: int, quantity: int) -> int:
        return self._validate_integer("the result of get_weight", self._plugin.get_weight(product, quantity))


class _PluginGroup(_PluginConstraint, GroupConstraint):
    def __init__(self, plugin: Any, plugin_name: str) -> None:
        super().__init__(plugin, plugin_name)
        self.value = self._validate_integer("its attribute value", plugin.value, minimum=1)
        self._group_indices: dict[Hashable, int] = {}

    def get_group(self, product: Any) -> Any:
        return self._apply_elementwise(self._get_group_index, np.int64, product)

    def _get_group_index(self, product: int) -> int:
        """Number the groups after the products, each of which is its own group if it has none."""
        group = self._plugin.get_group(product)
        if group is None:
            return product
        return self._group_indices.setdefault(group, len(self.context.prices) + len(self._group_indices))


_ADAPTERS: dict[type, Callable[[Any, str], Constraint]] = {
    FilterConstraint: _PluginFilter,
    LinearConstraint: _PluginLinear,
    GroupConstraint: _PluginGroup,
}


def create_plugin_constraint(spec: ComponentSpec, context: ConstraintContext) -> Constraint:
    """Return the user's constraint for one ranking. A class is instantiated, and an instance is copied.

    Raises:
        PluginError: If it cannot be loaded, or derives from none of the three base classes.
    """
    source = resolve_plugin(PLUGIN_CONSTRAINT_NAME, spec).source
    source_class = source if isinstance(source, type) else type(source)
    for base_class, create_adapter in _ADAPTERS.items():
        if issubclass(source_class, base_class):
            with wrap_plugin_errors(PLUGIN_CONSTRAINT_NAME, spec.name, "could not be loaded"):
                plugin: Any = source() if source is source_class else copy(source)
                plugin.context = context
            return create_adapter(plugin, spec.name)
    raise PluginError(f"The constraint {spec} must subclass FilterConstraint, LinearConstraint or GroupConstraint.")
