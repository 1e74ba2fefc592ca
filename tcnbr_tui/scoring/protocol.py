"""The scorer interface, and the forecast that a scorer returns."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.config.options import OptionSet
from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.text import format_count


class PurchaseSummary:
    """How often and how recently one customer bought each product. It contains the products that they bought."""

    def __init__(self, history: History, customer: int) -> None:
        purchases, trips = history.purchases, history.trips_of(customer)
        products = history.get_purchased_products(customer).tolist()
        item_ages = (history.day - purchases.trip_day[trips]).repeat(purchases.get_trip_sizes(trips))
        self._trip_count = len(trips)
        self._purchase_counts = Counter(products)
        self._latest_ages = dict(zip(products, item_ages.tolist(), strict=True))

    def __contains__(self, product: int) -> bool:
        return product in self._purchase_counts

    def describe_product(self, product: int) -> str:
        """Return a clause that states how often and how recently the customer bought `product`."""
        if product not in self:
            return "New to this customer"
        age = format_count(self._latest_ages[product], "day")
        return f"Bought on {self._purchase_counts[product]} of {format_count(self._trip_count, 'trip')}, last {age} ago"


class Forecast:
    """One customer's scores for one day. Subclass it to condition on the cart or to explain scores.

    Attributes:
        history: The history that the scores were computed from.
        customer: The customer's index in `history.customers`, or `GUEST`.
        scores: One number for each product in the catalogue. NaN marks a product that is not a candidate.
        notice: A message for the user about how the scores were computed, or an empty string.
        power: The exponent that `--power auto` applies to the scores.
        basket_shares: Whether each score is an expected share of the basket, so that a list's scores sum to the
            probability that the next add is a hit.
        source: The name of the scorer that defines the scale of the scores. After a fallback it differs from the
            requested scorer.
    """

    power = 1.0
    basket_shares = False
    source = ""

    def __init__(self, history: History, customer: int, scores: Floats, notice: str = "") -> None:
        self.history = history
        self.customer = customer
        self.scores = scores
        self.notice = notice

    @cached_property
    def best_score(self) -> float:
        """The highest score, or NaN if there is no candidate."""
        return float(np.fmax.reduce(self.scores))

    def get_score(self, product: int) -> float:
        """Return `scores[product]`."""
        return self.get_scores(np.array([product])).item()

    def get_scores(self, products: Ints) -> Floats:
        """Return `scores[products]`. A sparse forecast does so without building `scores`."""
        return self.scores.take(products)

    def find_products_at_least(self, min_score: float) -> Ints:
        """Return the products whose score is at least `min_score`, ascending."""
        return np.flatnonzero(self.scores >= min_score)

    def locate_score(self, score: float) -> tuple[int, Ints]:
        """Return the number of products with a higher score than `score`, and the products with exactly that score."""
        return int(np.count_nonzero(self.scores > score)), np.flatnonzero(self.scores == score)

    def given(self, cart: Sequence[int]) -> "Forecast":
        """Return the forecast conditioned on the product indices in `cart`, or `self` if the cart has no effect."""
        return self

    def given_many(self, carts: Iterable[Sequence[int]]) -> Sequence["Forecast"]:
        """Return `given(cart)` for each of `carts`."""
        return [self.given(cart) for cart in carts]

    def share(self, score: float) -> float | None:
        """Return the fraction to display in place of `score`, or None if scores are not fractions."""
        return None

    def estimate_hit_probability(self, scores: Iterable[float]) -> float | None:
        """Return the probability that the next add is on a list with `scores`, or None unless `basket_shares`."""
        if not self.basket_shares:
            return None
        shares = ((score, self.share(score)) for score in scores)
        return min(float(sum(score if share is None else share for score, share in shares)), 1.0)

    def reason(self, product: int) -> str:
        """Return one sentence that explains the score of `product`."""
        return f"{self._purchase_summary.describe_product(product)}; {_describe_popularity(self.history, product)}."

    @cached_property
    def _purchase_summary(self) -> PurchaseSummary:
        return PurchaseSummary(self.history, self.customer)


class Scorer(ABC):
    """Interface of the built-in scorers. A user's class needs only `score`, since `PluginScorer` adapts it."""

    @classmethod
    def create(cls, store: Store, progress: ProgressCallback) -> Self:
        """Create a scorer for the histories of `store`.

        An implementation may index the whole store here, but its scores must depend only on the history passed to
        `score`.

        Args:
            store: The data set.
            progress: Called during slow work, such as training. It may raise to cancel.
        """
        return cls()

    def replace_hyperparameters(self, config: OptionSet | None) -> Self:
        """Return a scorer that uses `config` and shares this one's indexes.

        Args:
            config: An instance of the scorer's `ScorerEntry.config_type`, or None for the defaults.
        """
        return self

    def prepare(self, days: Iterable[int], price_rule: PriceRule = PriceRule.MEAN) -> None:  # noqa: B027
        """Load or train whatever scoring on `days` needs. An evaluation calls this once, before it starts."""

    @abstractmethod
    def score(self, history: History, customer: int) -> Forecast:
        """Score every product for `customer` on `history.day`, with an empty cart."""


def exclude_unsold_products(history: History, scores: Floats) -> Floats:
    """Return `scores`, with NaN under `current` prices for the products that are known only from later lines."""
    return np.where(history.popularity > 0, scores, np.nan) if history.price_rule == PriceRule.CURRENT else scores


def describe_missing_history(history: History, customer: int) -> str:
    """Return the notice of a scorer that needs earlier trips, or an empty string if `customer` has any."""
    return "" if len(history.trips_of(customer)) else "This scorer needs earlier trips, and there are none."


def _describe_popularity(history: History, product: int) -> str:
    sale_count = int(history.popularity[product])
    if not sale_count:
        return "never sold before this day"
    rank = int((history.popularity > sale_count).sum()) + 1
    return f"the shop's no. {rank:,}, sold {format_count(sale_count, 'time')}"
