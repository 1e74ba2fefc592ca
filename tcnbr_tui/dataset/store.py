"""A whole data set in memory, and the report of how it was parsed."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property, lru_cache
from hashlib import sha256

import numpy as np

from tcnbr_tui.arrays import Ints, Mask, reindex_densely
from tcnbr_tui.dataset.catalogue import Catalogue, find_id_index, format_nearest_ids
from tcnbr_tui.dataset.history import GUEST, History
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.purchases import Purchases
from tcnbr_tui.dataset.trip_index import TripIndex
from tcnbr_tui.errors import CommandError, NotFoundError
from tcnbr_tui.text import escape_control_characters, format_count

EPOCH = date(1970, 1, 1)
"""The date of day 0."""

_SELF_VALIDATING_ENCODINGS = ("ascii", "utf")
_MIN_REPEAT_TRIPS = 2
_MAX_CUSTOMER_NUMBER_DIGITS = 18


def day_to_date(day: int) -> date:
    """Convert a day number, counted from 1970-01-01, to a date."""
    return EPOCH + timedelta(days=day)


@dataclass(frozen=True)
class ReadingReport:
    """How a data set was parsed, so that the user can verify the inferred column roles and formats.

    Attributes:
        columns: The column name assigned to each role.
        ignored_columns: The names of the columns that have no role.
        encoding: The text encoding, or an empty string for a binary format.
        first_lines: The first purchase lines as parsed, with amounts in currency units.
        notes: Sentences about what was inferred from the values, such as a total that covers a whole order.
    """

    columns: dict[str, str] = field(default_factory=dict)
    ignored_columns: list[str] = field(default_factory=list)
    encoding: str = ""
    first_lines: list[dict[str, str | float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def has_code_page(self) -> bool:
        """Whether the text has a legacy encoding, which cannot be verified from its bytes."""
        return bool(self.encoding) and not self.encoding.startswith(_SELF_VALIDATING_ENCODINGS)

    def format_sentences(self, max_ignored: int = 6) -> list[str]:
        """Format the report as terminal-safe sentences that name at most `max_ignored` ignored columns."""
        roles = [role if name.lower() == role else f"{role} from {name!r}" for role, name in self.columns.items()]
        sentences = [f"Read {', '.join(roles)}."]
        if self.ignored_columns:
            names = ", ".join(map(repr, self.ignored_columns[:max_ignored]))
            omitted_count = len(self.ignored_columns) - max_ignored
            suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
            sentences.append(f"Ignored {names}{suffix}.")
        if self.has_code_page:
            sentences.append(f"Read the text as {self.encoding}. If names look wrong, pass --encoding.")
        return [escape_control_characters(sentence) for sentence in (*sentences, *self.notes)]


@dataclass(frozen=True, eq=False)
class Store:
    """An immutable data set, which threads may share. Obtain one from `open_store`.

    Attributes:
        title: The display name of the data set.
        money: The currency symbol and precision.
        catalogue: The products.
        customers: The customer IDs, sorted. A customer is an index into this list.
        purchases: All trips and items.
        dropped_lines: The number of input lines that were not used, by reason.
        parent: The full store, if this one is a subset.
        has_dates: False if the data has day numbers or order numbers instead of calendar dates.
        reading_report: How the data was parsed.
        is_freshly_parsed: True if the user's data was parsed for this store, rather than loaded from the cache.
        built_in_name: The name of a built-in data set, or None for the user's data.
    """

    title: str
    money: Money
    catalogue: Catalogue
    customers: list[str]
    purchases: Purchases
    dropped_lines: dict[str, int] = field(default_factory=dict)
    parent: "Store | None" = None
    has_dates: bool = True
    reading_report: ReadingReport = field(default_factory=ReadingReport)
    is_freshly_parsed: bool = False
    built_in_name: str | None = None

    @property
    def root(self) -> "Store":
        """The full store: `parent` for a subset, and otherwise this store."""
        return self.parent or self

    @property
    def is_built_in_ta_feng(self) -> bool:
        """Whether this is the bundled Ta-Feng data, on which a customer number needs no `#`."""
        return self.built_in_name == "ta-feng"

    @property
    def next_day(self) -> int:
        """The day after the last trip."""
        return int(self.purchases.trip_day[-1]) + 1

    @property
    def line_count(self) -> int:
        """The number of input lines that were used."""
        return int(self.purchases.item_lines.sum())

    @property
    def how_read(self) -> list[str]:
        """Sentences that report the column of each role, the ignored columns and the dropped lines."""
        sentences = self.reading_report.format_sentences()
        if self.dropped_lines:
            sentences.append(self.describe_dropped_lines())
        return sentences

    @cached_property
    def is_end_aligned(self) -> bool:
        """Whether the data has only the order of each customer's trips, so that all last trips share one day."""
        if self.has_dates:
            return False
        first_trip_of_last_day = self.purchases.trip_day.searchsorted(self.next_day - 1)
        return len(np.unique(self.purchases.trip_customer[first_trip_of_last_day:])) == len(self.customers)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the parsed purchases and prices, which is independent of the file format."""
        purchases, catalogue = self.purchases, self.catalogue
        digest = sha256(repr((self.customers, catalogue.ids, self.money.decimals)).encode())
        # Fingerprints are stored in output files, so this order must not change.
        for array in (
            purchases.trip_day,
            purchases.trip_customer,
            purchases.trip_start,
            purchases.item_product,
            purchases.item_quantity.astype(np.int32),
            purchases.item_lines,
            purchases.item_paid,
            catalogue.prices,
            catalogue.categories,
        ):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:12]

    @cached_property
    def trip_counts(self) -> Ints:
        """The number of trips of each customer."""
        return np.diff(self._trip_index.by_customer.offsets)

    @cached_property
    def trip_numbers(self) -> Ints:
        """The 1-based rank of each trip among its customer's trips."""
        by_customer = self._trip_index.by_customer
        trip_count = len(by_customer.entries)
        numbers = np.empty(trip_count, np.int64)
        numbers[by_customer.entries] = 1 + np.arange(trip_count) - np.repeat(by_customer.offsets[:-1], self.trip_counts)
        return numbers

    @cached_property
    def repeat_customers(self) -> Ints:
        """The customers with two or more trips. A customer number is a 1-based index into this array."""
        return np.flatnonzero(self.trip_counts >= _MIN_REPEAT_TRIPS)

    def get_history(self, day: int) -> History:
        """Return the view of this store before `day`. The most recently used views are cached."""
        return _build_history(self, day)

    def get_customer_trips(self, customer: int) -> Ints:
        """Return all trips of `customer`, oldest first. `GUEST` has none."""
        if customer == GUEST:
            return np.empty(0, np.int64)
        return self._trip_index.by_customer[customer]

    def get_customer_id(self, customer: int) -> str | None:
        """Return the ID of `customer`, or None for `GUEST`."""
        return None if customer == GUEST else self.customers[customer]

    def get_customer_number(self, customer: int) -> int | None:
        """Return the customer number of `customer`, or None if they have fewer than two trips."""
        if customer == GUEST or self.trip_counts[customer] < _MIN_REPEAT_TRIPS:
            return None
        return int(self.repeat_customers.searchsorted(customer)) + 1

    def lookup_customer_id(self, customer_id: str) -> int | None:
        """Return the index of the customer with `customer_id`, or None if there is none.

        Leading zeros in a numeric ID are optional.

        Raises:
            CommandError: `customer_id` matches several IDs that differ only in leading zeros.
        """
        exact_match = find_id_index(self.customers, customer_id)
        if exact_match is not None or not customer_id.isdecimal():
            return exact_match
        digits = customer_id.lstrip("0")
        padded_ids = [digits.zfill(length) for length in self._customer_id_lengths if length >= len(digits)]
        indices = [find_id_index(self.customers, padded_id) for padded_id in padded_ids]
        matches = sorted(index for index in indices if index is not None)
        if len(matches) > 1:
            matching_ids = " or ".join(self.customers[customer] for customer in matches)
            raise CommandError(f"{customer_id!r} could be customer {matching_ids}. Include the ID's leading zeros.")
        return matches[0] if matches else None

    def find_customer(self, user: str, *, allow_bare_number: bool = False) -> int:
        """Return the index of the customer that a `--user` value identifies.

        Args:
            user: A customer ID, or `#N` for the customer number N. On the built-in Ta-Feng, an N that is no ID and
                has no leading zero is a customer number too.
            allow_bare_number: Whether any N that is no ID is a customer number, on any data.

        Raises:
            NotFoundError: No customer matches. The message suggests the nearest IDs.
            CommandError: `user` matches several IDs that differ only in leading zeros.
        """
        customer = self.lookup_customer_id(user)
        if customer is not None:
            return customer
        digits = user.removeprefix("#")
        is_number = digits.isdecimal() and len(digits) <= _MAX_CUSTOMER_NUMBER_DIGITS
        is_ta_feng_number = self.is_built_in_ta_feng and is_number and int(digits[0]) != 0
        may_be_number = user.startswith("#") or is_ta_feng_number or allow_bare_number
        number_count = len(self.repeat_customers)
        if is_number and may_be_number and 1 <= int(digits) <= number_count:
            return int(self.repeat_customers[int(digits) - 1])
        requested_id = digits.zfill(len(self.customers[0])) if is_number else user
        raise NotFoundError(
            f"No customer has the ID {user[:80]!r}. Nearest IDs: {format_nearest_ids(self.customers, requested_id)}. "
            f"Use '#N' for a customer number from 1 to {number_count}, or --guest for a new customer."
        )

    def describe_dropped_lines(self) -> str:
        """Format `dropped_lines` as one sentence."""
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.dropped_lines.items())
        return f"Left out {format_count(sum(self.dropped_lines.values()), 'line')} of {self.title} ({reasons})."

    def select_items(self, item_mask: Mask) -> "Store":
        """Return the store restricted to the items where `item_mask` is true.

        Customers and products with no remaining item are dropped, and the rest are reindexed. Prices are unchanged.
        """
        purchases = self.purchases.select_items(item_mask)
        customers, trip_customer = reindex_densely(purchases.trip_customer)
        products, item_product = reindex_densely(purchases.item_product)
        return replace(
            self,
            catalogue=self.catalogue.select_products(products),
            customers=[self.customers[customer] for customer in customers.tolist()],
            purchases=replace(purchases, trip_customer=trip_customer, item_product=item_product),
            parent=self.root,
        )

    @cached_property
    def _trip_index(self) -> TripIndex:
        return TripIndex(self.purchases, len(self.customers), len(self.catalogue))

    @cached_property
    def _customer_id_lengths(self) -> set[int]:
        return set(map(len, self.customers))


# The cache is small, so that memory does not grow as days × products.
@lru_cache(maxsize=3)
def _build_history(store: Store, day: int) -> History:
    return History(day, store.catalogue, store.customers, store.purchases, store._trip_index)
