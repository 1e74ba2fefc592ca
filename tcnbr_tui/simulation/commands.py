"""The commands that change a cart. Key presses, script lines and Python calls are all translated into these.

An `item` is a product ID or an alias. A `position` is a 1-based index into the recommended list.
"""

from dataclasses import dataclass, field
from numbers import Integral

from tcnbr_tui.config.options import normalize_option_name
from tcnbr_tui.errors import CommandError
from tcnbr_tui.selection.items import MAX_QUANTITY


def _validate_integer(command: object, field_name: str) -> None:
    """Check that a field is between 1 and `MAX_QUANTITY`, and convert a NumPy integer to `int`."""
    value = getattr(command, field_name)
    if not isinstance(value, Integral) or not 1 <= int(value) <= MAX_QUANTITY:
        raise CommandError(f"{field_name} must be an integer from 1 to {MAX_QUANTITY:,}, not {value!r}.")
    object.__setattr__(command, field_name, int(value))


@dataclass(frozen=True)
class Open:
    """Start a trip with an empty cart.

    Attributes:
        user: A customer ID, or `#N` for a customer number. None keeps the current customer or guest.
        trip: A trip number, an ISO date, `last` or `next`. None selects the customer's second trip.
        guest: Whether to open the next trip of a guest, who has no history, instead of a customer's trip.
        allow_bare_number: Whether `user` may be a customer number without `#` on any data, as in script formats 1
            and 2.
    """

    user: str | None = None
    trip: str | int | None = None
    guest: bool = False
    allow_bare_number: bool = field(default=False, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.guest and self.user is not None:
            raise CommandError(f"A guest has no customer ID, so user must be None, not {self.user!r}.")

    @property
    def selects_customer(self) -> bool:
        """Whether the command names a customer or a guest, rather than keeping the current one."""
        return self.guest or self.user is not None


@dataclass(frozen=True)
class Add:
    """Add `quantity` units of `item` to the cart."""

    item: str
    quantity: int = 1

    def __post_init__(self) -> None:
        _validate_integer(self, "quantity")


@dataclass(frozen=True)
class Delete:
    """Remove all units of `item` from the cart, and exclude it from the list for the rest of the trip."""

    item: str


@dataclass(frozen=True)
class Accept:
    """Add the recommended product at the 1-based `position` to the cart, in the recommended quantity."""

    position: int

    def __post_init__(self) -> None:
        _validate_integer(self, "position")


@dataclass(frozen=True)
class Dismiss:
    """Exclude the recommended product at the 1-based `position` from the list for the rest of the trip."""

    position: int

    def __post_init__(self) -> None:
        _validate_integer(self, "position")


@dataclass(frozen=True)
class Hide:
    """Exclude `item` from the list for the rest of the trip, whether or not it is currently listed."""

    item: str


@dataclass(frozen=True)
class Pin:
    """Force `item` onto the list for as long as it is feasible, and optimise the remaining slots."""

    item: str


@dataclass(frozen=True)
class Unpin:
    """Remove the pin from `item`."""

    item: str


@dataclass(frozen=True)
class Choose:
    """Put `quantity` units of `item` in the manual selection. The recommended list does not change."""

    item: str
    quantity: int = 1

    def __post_init__(self) -> None:
        _validate_integer(self, "quantity")


@dataclass(frozen=True)
class Unchoose:
    """Remove `item` from the manual selection."""

    item: str


@dataclass(frozen=True)
class Step:
    """Perform the shopper's next action: add a product of the receipt, or take a step of a simulated removal."""


@dataclass(frozen=True)
class Set:
    """Change one setting.

    Attributes:
        option: The option's name. A flag or a Python keyword, in any case, is converted to the name.
        value: The new value, as text or as a Python value.
    """

    option: str
    value: object

    def __post_init__(self) -> None:
        object.__setattr__(self, "option", normalize_option_name(str(self.option)))


@dataclass(frozen=True)
class Undo:
    """Restore the state before the last command."""


@dataclass(frozen=True)
class Redo:
    """Restore the state that the last `Undo` left."""


TripCommand = Add | Delete | Accept | Dismiss | Hide | Pin | Unpin | Choose | Unchoose | Step | Set
"""A command that applies to the open trip."""
Command = Open | TripCommand | Undo | Redo
