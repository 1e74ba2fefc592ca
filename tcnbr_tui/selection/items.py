"""The inputs of selection: knapsack items, and the cart's request for a list of them."""

from typing import Any, Generic, NamedTuple, TypeVar

from tcnbr_tui.arrays import Floats, Ints, Mask

MAX_QUANTITY = 100_000

_Integer = TypeVar("_Integer", int, Ints)
_Real = TypeVar("_Real", float, Floats)


class ItemRecord(NamedTuple, Generic[_Integer, _Real]):
    """A product in a quantity. The fields hold scalars in an `Item`, and parallel arrays in `Items`."""

    product: _Integer
    quantity: _Integer
    cost: _Integer
    value: _Integer
    score: _Real

    def select_rows(self: Any, indices: Ints | Mask) -> "Items":
        """Return the rows of `Items` at `indices`, which may also be a mask."""
        return ItemRecord(*[column[indices] for column in self])


Item = ItemRecord[int, float]
Items = ItemRecord[Ints, Floats]


def unpack_items(items: Items) -> list[Item]:
    """Convert parallel arrays to one `Item` of Python scalars for each row."""
    return list(map(ItemRecord, *[column.tolist() for column in items]))


class Request(NamedTuple):
    """The limits that the cart's current state puts on the list."""

    k: int
    remaining_budget: int | None
    """None without a budget, and negative when the cart exceeds the budget."""
    cart: tuple[int, ...] = ()
    excluded: frozenset[int] = frozenset()
    """The products that are in the cart, or were dismissed or deleted."""
    pinned: tuple[int, ...] = ()
    """The products that the list must contain, oldest pin first."""
    max_item_cost: int | None = None
    """The limit on each item's own cost, which only the mode `affordable` has."""
