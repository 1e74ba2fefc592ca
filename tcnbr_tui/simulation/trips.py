"""A shopping trip of a customer or a guest, and its lookup by number, date or keyword."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

from tcnbr_tui.dataset.history import GUEST
from tcnbr_tui.dataset.store import Store, day_to_date
from tcnbr_tui.errors import CommandError, NotFoundError
from tcnbr_tui.simulation.commands import Open
from tcnbr_tui.text import format_count

NO_CUSTOMER_MESSAGE = (
    "No customer is chosen. Pass --user or --guest, or start the script with a line such as: user 12345"
)

_FIRST_TRIP_WITH_HISTORY = 2
_MAX_TRIP_NUMBER_DIGITS = 18
_SUGGESTED_DATE_COUNT = 3


class CartLine(NamedTuple):
    """A catalogue index and a quantity, in a cart or on a receipt."""

    product: int
    quantity: int


@dataclass(frozen=True)
class Trip:
    """One trip of one customer.

    Attributes:
        customer: The customer's index in the store, or `GUEST`.
        number: The 1-based trip number. `trip_count + 1` denotes the next trip, which is not in the data.
        trip_count: The number of the customer's trips in the data.
        day: The trip's day number.
        receipt: The purchased products. Empty for the next trip.
    """

    customer: int
    number: int
    trip_count: int
    day: int
    receipt: tuple[CartLine, ...]

    @property
    def is_next(self) -> bool:
        """Whether this is the trip after the customer's last recorded one."""
        return self.number > self.trip_count

    @property
    def is_guest(self) -> bool:
        """Whether the shopper is a guest, who has no history and only the next trip."""
        return self.customer == GUEST

    @property
    def date(self) -> date:
        """The calendar date of `day`."""
        return day_to_date(self.day)

    @property
    def receipt_products(self) -> set[int]:
        """A new set of the products on the receipt."""
        return {line.product for line in self.receipt}

    def get_open_command(self, store: Store) -> Open:
        """Return the canonical command that opens this trip, which names the customer by ID."""
        if self.is_guest:
            return Open(guest=True)
        return Open(store.customers[self.customer], "next" if self.is_next else self.number)

    def get_previous_products(self, store: Store) -> frozenset[int]:
        """Return the products that the customer purchased before `day`."""
        return _get_previous_products(store, self.customer, self.day)

    def get_repeat_products(self, store: Store) -> set[int]:
        """Return the products on the receipt that the customer also purchased before `day`."""
        return self.receipt_products & self.get_previous_products(store)


@lru_cache(maxsize=4)
def _get_previous_products(store: Store, customer: int, day: int) -> frozenset[int]:
    return frozenset(store.get_history(day).get_purchased_products(customer).tolist())


def resolve_trip(store: Store, command: Open, current_trip: Trip | None = None) -> Trip:
    """Look up the trip that `command` opens.

    Args:
        store: The data set.
        command: The customer or guest, and the trip.
        current_trip: Supplies the customer if `command` selects none.

    Raises:
        CommandError: No customer is given, or the customer or the trip does not exist.
    """
    if command.guest:
        customer = GUEST
    elif command.user is not None:
        customer = store.find_customer(str(command.user).strip(), allow_bare_number=command.allow_bare_number)
    elif current_trip is not None:
        customer = current_trip.customer
    else:
        raise CommandError(NO_CUSTOMER_MESSAGE)
    return find_trip(store, customer, command.trip)


def find_trip(store: Store, customer: int, selector: str | int | None) -> Trip:
    """Look up one trip of a customer.

    Args:
        store: The data set.
        customer: The customer's index in `store`, or `GUEST`.
        selector: A trip number, an ISO date, `last` or `next`. None selects the first trip that has a history.

    Raises:
        CommandError: `selector` has none of those forms.
        NotFoundError: The customer has no such trip.
    """
    trip_indices = store.get_customer_trips(customer)
    trip_count = len(trip_indices)
    number = _resolve_trip_number(store, customer, selector)
    if number > trip_count:
        return Trip(customer, number, trip_count, store.next_day, ())
    purchases = store.purchases
    trip_index = trip_indices.item(number - 1)
    rows = slice(purchases.trip_start.item(trip_index), purchases.trip_start.item(trip_index + 1))
    receipt = map(CartLine, purchases.item_product[rows].tolist(), purchases.item_quantity[rows].tolist())
    return Trip(customer, number, trip_count, purchases.trip_day.item(trip_index), tuple(receipt))


def _resolve_trip_number(store: Store, customer: int, selector: str | int | None) -> int:
    trip_days = store.purchases.trip_day[store.get_customer_trips(customer)].tolist()
    trip_count = len(trip_days)
    text = "" if selector is None else str(selector).strip().lower()
    if customer == GUEST:
        if text not in ("", "1", "next"):
            raise NotFoundError(f"A guest has only the next trip, not trip {text[:80]!r}.")
        return 1
    customer_id = store.customers[customer]
    if not text:
        return _FIRST_TRIP_WITH_HISTORY
    if text == "next":
        return trip_count + 1
    if text == "last":
        number = trip_count
    elif text.isdecimal() and len(text) <= _MAX_TRIP_NUMBER_DIGITS:
        number = int(text)
    else:
        number = _find_trip_number_by_date(customer_id, trip_days, _parse_trip_date(text))
    _validate_trip_number(customer_id, number, trip_count)
    return number


def _parse_trip_date(text: str) -> date:
    try:
        return datetime.fromisoformat(text).date()
    except ValueError:
        raise CommandError(
            f"trip must be a number, a date such as 2001-01-22, last or next, not {text[:80]!r}."
        ) from None


def _find_trip_number_by_date(customer_id: str, trip_days: list[int], requested_date: date) -> int:
    trip_dates = [day_to_date(day) for day in trip_days]
    if requested_date not in trip_dates:
        dates_by_distance = sorted(set(trip_dates), key=lambda trip_date: abs(trip_date - requested_date))
        suggestions = ", ".join(map(str, sorted(dates_by_distance[:_SUGGESTED_DATE_COUNT])))
        raise NotFoundError(f"Customer {customer_id} has no trip on {requested_date}. Nearest: {suggestions}.")
    number = trip_dates.index(requested_date) + 1
    # Stored scripts rely on the date of trips 1 and 2 selecting trip 2.
    if number == 1 and trip_dates.count(requested_date) > 1:
        return _FIRST_TRIP_WITH_HISTORY
    return number


def _validate_trip_number(customer_id: str, number: int, trip_count: int) -> None:
    if 1 <= number <= trip_count:
        return
    valid_selectors = "1 or next" if trip_count == 1 else f"1 to {trip_count}, or next"
    raise NotFoundError(
        f"There is no trip {number}. Customer {customer_id} has {format_count(trip_count, 'trip')}: "
        f"choose {valid_selectors}."
    )
