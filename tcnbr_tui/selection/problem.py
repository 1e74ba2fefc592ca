"""The problem instance, its integer program and its solution. `builder` creates an instance from a ranking.

Lashinin and Ananyeva, "Next-Basket Recommendation Constrained by Total Cost" (ORSUM at RecSys 2022), choose the K
products with the most relevance r whose prices p stay within a total cost TC. Write xᵢ = 1 for a listed product i:

    maximise    Σ rᵢ·xᵢ                 (1)
    such that   Σ pᵢ·xᵢ ≤ TC            (2)
                Σ xᵢ ≤ K

That is a cardinality-constrained knapsack. Here r is an item's `value`, p its `cost`, and TC the remaining budget. The
paper's (2) has <, which would make the real receipt infeasible under its own cost as the budget.

Each of our extensions takes one of three forms:

    a limit     Σ wᵢ·xᵢ ≤ bound         min-margin, where w is the margin shortfall of item i
    a cap       Σ xᵢ ≤ allowance        over each group: a category, or one product's quantities
    a bundle    y ≤ xᵢ and y ≤ xⱼ       where y adds a bonus to (1)

A filter, such as min-price, needs no inequality: a product that fails it never becomes an item.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tcnbr_tui.arrays import Ints, Mask, argsort_top_k
from tcnbr_tui.selection.constraints import Capability
from tcnbr_tui.selection.items import Item, Items, unpack_items
from tcnbr_tui.selection.objective import Bundle, Objective, sum_bundle_bonuses

UNLIMITED = 2**53
"""A budget that exceeds the cost of any list."""

# The names of the built-in inequalities. Each is the name of the option that adds it.
LENGTH_LIMIT = "k"
BUDGET_LIMIT = "budget"
QUANTITY_CAP = "quantities"
BUNDLE_LINK = "bundle-weight"


class WeightLimit(NamedTuple):
    """An upper bound on the total weight of a list."""

    name: str
    weights: Ints
    bound: int


class GroupCap(NamedTuple):
    """An upper bound on the number of listed items from each group."""

    name: str
    groups: Ints
    allowances: Ints
    """For each item, the maximum number of listed items from its group."""


class Inequality(NamedTuple):
    """One row of the integer program: Σ coefficient·variable ≤ bound."""

    name: str
    variables: list[int]
    coefficients: list[int]
    bound: int


@dataclass(frozen=True, eq=False)
class Problem:
    """The complete input of a solver. Solvers refer to items by their index in `items`."""

    items: Items
    k: int
    limits: tuple[WeightLimit, ...] = ()
    """The budget is first, if there is one."""
    caps: tuple[GroupCap, ...] = ()
    bundles: tuple[Bundle, ...] = ()
    implicit_capabilities: Mapping[str, Capability] = field(default_factory=dict)
    """The capabilities required by options that may add no inequality: the filters and `bundle-weight`."""
    objective: Objective = Objective(1.0)

    def __len__(self) -> int:
        return len(self.items.product)

    @property
    def budget(self) -> int | None:
        """The bound of equation (2), or None without a budget."""
        if self.limits and self.limits[0].name == BUDGET_LIMIT:
            return self.limits[0].bound
        return None

    @property
    def has_extensions(self) -> bool:
        """Whether the problem has any cap, any bundle, or a limit other than the budget."""
        return bool(self.caps or self.bundles) or any(limit.name != BUDGET_LIMIT for limit in self.limits)

    def get_required_capabilities(self) -> dict[str, Capability]:
        """Return the capability that a solver needs for each active option, by option name."""
        capabilities = {}
        for limit in self.limits:
            capabilities[limit.name] = Capability.BUDGET if limit.name == BUDGET_LIMIT else Capability.LINEAR
        for cap in self.caps:
            capabilities[cap.name] = Capability.QUANTITIES if cap.name == QUANTITY_CAP else Capability.GROUP
        if self.bundles:
            capabilities[BUNDLE_LINK] = Capability.BUNDLES
        capabilities.update(self.implicit_capabilities)
        return capabilities

    # The integer program has a Boolean x for each item, followed by a Boolean y for each bundle.

    def get_objective_coefficients(self) -> list[int]:
        """Return the coefficient of each variable in equation (1)."""
        return [*self.items.value.tolist(), *(bonus for _, _, bonus in self.bundles)]

    def iter_inequalities(self) -> Iterator[Inequality]:
        """Yield the limit of K, then equation (2), then the extensions. Caps that cannot bind are omitted."""
        item_variables = list(range(len(self)))
        yield Inequality(LENGTH_LIMIT, item_variables, [1] * len(self), self.k)
        for limit in self.limits:
            yield Inequality(limit.name, item_variables, limit.weights.tolist(), limit.bound)
        for cap in self.caps:
            members_by_group = defaultdict(list)
            for index, group in enumerate(cap.groups.tolist()):
                members_by_group[group].append(index)
            for members in members_by_group.values():
                allowance = int(cap.allowances[members[0]])
                if len(members) > allowance:
                    yield Inequality(cap.name, members, [1] * len(members), allowance)
        variables_by_product = defaultdict(list)
        for index in self.bundled_indices.tolist():
            variables_by_product[self.items.product.item(index)].append(index)
        for bundle_variable, (first, second, _) in enumerate(self.bundles, len(self)):
            for product in (first, second):
                variables = variables_by_product[product]
                yield Inequality(BUNDLE_LINK, [bundle_variable, *variables], [1] + [-1] * len(variables), 0)

    # Evaluation of lists.

    def compute_value(self, items: Sequence[Item]) -> int:
        """Return the objective value of a list: its items' values plus its bundle bonuses."""
        bonus = sum_bundle_bonuses(self.bundles, {item.product for item in items})
        return sum(item.value for item in items) + bonus

    def is_feasible(self, indices: list[int]) -> bool:
        """Return whether the items at `indices` satisfy k, every limit and every cap."""
        return (
            len(indices) <= self.k
            and all(limit.weights[indices].sum() <= limit.bound for limit in self.limits)
            and (not self.caps or len(filter_by_caps(self.caps, np.array(indices, np.int64))) == len(indices))
        )

    def get_feasible_item_mask(self) -> Mask:
        """Return a mask of the items that no single limit or cap excludes from every list."""
        mask = np.full(len(self), self.k > 0, np.bool_)
        for limit in self.limits:
            # The other k - 1 items may have negative weights.
            mask &= limit.weights <= limit.bound - (self.k - 1) * int(limit.weights.min(initial=0))
        for cap in self.caps:
            mask &= cap.allowances > 0
        return mask

    def get_addable_mask(self, indices: list[int], candidates: Ints, replaced: Ints | None = None) -> Mask:
        """For each of `candidates`, return whether the items at `indices` and it satisfy every limit and cap.

        `replaced`, if given, has for each candidate the member of `indices` that it replaces.
        """
        mask = np.ones(len(candidates), np.bool_)
        for _, weights, bound in self.limits:
            freed_weights = 0 if replaced is None else weights[replaced]
            mask &= weights[candidates] <= bound - weights[indices].sum() + freed_weights
        for _, groups, allowances in self.caps:
            member_counts = (groups[candidates, None] == groups[indices]).sum(axis=1)
            if replaced is not None:
                member_counts -= groups[candidates] == groups[replaced]
            mask &= member_counts < allowances[candidates]
        return mask

    def compute_marginal_values(self, indices: list[int], candidates: Ints) -> Ints:
        """Return the value that each of `candidates` would add to the items at `indices`, with its bundle bonuses."""
        values = self.items.value[candidates]
        listed_products = self.items.product[indices].tolist()
        for first, second, bonus in self.bundles:
            for product, partner in ((first, second), (second, first)):
                if partner in listed_products:
                    values[self.items.product[candidates] == product] += bonus
        return values

    def get_top_indices(self, count: int, indices: Ints) -> Ints:
        """Return the first `count` of `indices` by descending value, with ties broken by descending score."""
        values = self.items.value.take(indices)
        return indices[argsort_top_k(count, values, lambda tied: self.items.score[indices[tied]])]

    # Conversion between indices and items.

    def get_items(self, indices: list[int]) -> tuple[Item, ...]:
        """Return the items at `indices`."""
        return tuple(unpack_items(self.items.select_rows(np.array(indices, np.int64))))

    def find_indices(self, items: Iterable[Item | tuple[int, int]]) -> list[int]:
        """Return the index of each item, or `(product, quantity)` pair, omitting those that this problem lacks."""
        keys = np.array([item[:2] for item in items], np.int64).reshape(-1, 2)
        product_matches = np.flatnonzero(keys[:, :1] == self.items.product)
        key_rows, indices = np.divmod(product_matches, len(self) or 1)
        return indices[self.items.quantity[indices] == keys[key_rows, 1]].tolist()

    def revalue_items(self, items: Iterable[Item | tuple[int, int]]) -> tuple[Item, ...]:
        """Return the matching items of this problem, which carry this problem's values."""
        return self.get_items(self.find_indices(items))

    @cached_property
    def bundled_indices(self) -> Ints:
        """The indices of the items whose product is in a bundle."""
        if not self.bundles:
            return np.arange(0)
        return np.flatnonzero(np.isin(self.items.product, np.array(self.bundles)[:, :2], kind="table"))

    # Subproblems.

    def select_items(self, indices: Ints | Mask) -> "Problem":
        """Return the subproblem over the items at `indices`, in that order. `indices` may also be a mask."""
        items = self.items.select_rows(indices)
        products = set(items.product.tolist()) if self.bundles else set()
        return Problem(
            items,
            self.k,
            tuple(WeightLimit(limit.name, limit.weights[indices], limit.bound) for limit in self.limits),
            tuple(GroupCap(cap.name, cap.groups[indices], cap.allowances[indices]) for cap in self.caps),
            tuple(bundle for bundle in self.bundles if bundle[0] in products and bundle[1] in products),
            self.implicit_capabilities,
        )

    def fix_item(self, index: int) -> "Problem":
        """Return the subproblem that remains once the item at `index` is listed.

        The bonus of each bundle that contains the item's product is added to the value of the other product.
        """
        product = self.items.product[index]
        values = self.items.value.copy()
        for first, second, bonus in self.bundles:
            if product in (first, second):
                partner = second if product == first else first
                values[self.items.product == partner] += bonus
        limits = tuple(limit._replace(bound=limit.bound - int(limit.weights[index])) for limit in self.limits)
        caps = tuple(cap._replace(allowances=cap.allowances - (cap.groups == cap.groups[index])) for cap in self.caps)
        remainder = replace(self, items=self.items._replace(value=values), k=self.k - 1, limits=limits, caps=caps)
        return remainder.select_items(self.items.product != product)


def filter_by_caps(caps: Iterable[GroupCap], indices: Ints) -> Ints:
    """Scan `indices` in order, and keep each item whose groups have not yet reached their allowances."""
    for cap in caps:
        group_order = cap.groups[indices].argsort(kind="stable")
        sorted_groups = cap.groups[indices[group_order]]
        rank_in_group = np.arange(len(indices)) - sorted_groups.searchsorted(sorted_groups)
        is_allowed = rank_in_group < cap.allowances[indices[group_order]]
        indices = indices[np.sort(group_order[is_allowed])]
    return indices


class SolveStatus(StrEnum):
    """The outcome of a solve, with the meanings that CP-SAT gives these names."""

    OPTIMAL = "optimal"
    """A list was found, and no list is better."""
    FEASIBLE = "feasible"
    """A list was found, without a proof of optimality."""
    INFEASIBLE = "infeasible"
    """No feasible list exists."""
    UNKNOWN = "unknown"
    """No list was found, without a proof that none exists."""

    @classmethod
    def from_outcome(cls, *, has_list: bool, is_proven: bool) -> "SolveStatus":
        """Return the status of a search that did or did not find a list, and did or did not prove its result."""
        if has_list:
            return cls.OPTIMAL if is_proven else cls.FEASIBLE
        return cls.INFEASIBLE if is_proven else cls.UNKNOWN


_PROVEN_STATUSES = (SolveStatus.OPTIMAL, SolveStatus.INFEASIBLE)


@dataclass(frozen=True)
class Solution:
    """The result of a solve."""

    items: tuple[Item, ...] | None
    """None if no feasible list was found."""
    status: SolveStatus
    searched_problem: Problem
    """The subproblem that remained for the search after the reductions."""
    best_value_history: tuple[int | None, ...] = ()
    """The best value after each generation, for a solver that has generations."""

    @classmethod
    def from_search(cls, items: tuple[Item, ...] | None, searched_problem: Problem, *, is_proven: bool) -> "Solution":
        """Create a solution whose status follows from `items` and `is_proven`."""
        return cls(items, SolveStatus.from_outcome(has_list=items is not None, is_proven=is_proven), searched_problem)

    @property
    def is_proven(self) -> bool:
        """Whether the solver proved that the list is optimal, or that no list is feasible."""
        return self.status in _PROVEN_STATUSES

    def replace_items(self, items: tuple[Item, ...] | None, *, keep_proof: bool = True) -> "Solution":
        """Return a copy with `items` and a matching status, which is unproven if `keep_proof` is false."""
        status = SolveStatus.from_outcome(has_list=items is not None, is_proven=self.is_proven and keep_proof)
        return Solution(items, status, self.searched_problem, self.best_value_history)
