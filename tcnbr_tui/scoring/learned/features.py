"""The network's candidates and inputs, for both training and inference, and a one-sentence summary of them."""

from functools import cached_property

import numpy as np

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.scoring.learned.cart_features import CartFeatures, EmptyCartFeatures
from tcnbr_tui.scoring.learned.columns import Floats32
from tcnbr_tui.scoring.learned.customer_features import CustomerFeatures
from tcnbr_tui.scoring.learned.groups import CATEGORY
from tcnbr_tui.scoring.learned.network import Network
from tcnbr_tui.text import format_count

_MAX_LABEL_LENGTH = 22
# The thresholds at which a description mentions a feature.
_MIN_CO_PURCHASE_RATE = 0.04
_MIN_CO_PURCHASE_LIFT = 3
_MIN_DISCOUNT = 0.05
_MIN_LAST_DAY_SALES = 3


class Features:
    """The store, customer and cart features of one query.

    Args:
        customer_features: The features of the customer and day.
        cart: The products in the cart, ascending and distinct.

    Attributes:
        cart: The products in the cart.
        cart_overlap: Those of them that are among the customer's candidates.
        cart_candidates: The candidates that the cart adds to the customer's, ascending.
        scored_products: The customer's candidates, followed by `cart_candidates`.
    """

    def __init__(self, customer_features: CustomerFeatures, cart: Ints) -> None:
        self._history = customer_features.history
        self._store = customer_features.store_features
        self._customer = customer_features
        self._cart = CartFeatures(customer_features, cart) if len(cart) else EmptyCartFeatures()
        self.cart = cart
        self.cart_overlap = cart[customer_features.is_candidate.take(cart)]
        self.cart_candidates = self._select_cart_candidates()
        self.scored_products = np.concatenate([customer_features.candidates, self.cart_candidates])

    @cached_property
    def candidates(self) -> Ints:
        """The candidates of the customer and of the cart, ascending. They exclude the cart."""
        return np.setdiff1d(self.scored_products, self.cart)

    def build_matrix(self, products: Ints) -> Floats32:
        """Return the per-product features of `products`, with the shape `[feature, product]`."""
        return np.concatenate([self._customer.build_static_matrix(products), self._cart.build_matrix(products)])

    def predict_shares(self, network: Network, projection: Floats32, cart_candidate_matrix: Floats32) -> Floats:
        """Return the scores of `scored_products`.

        Args:
            network: The day's network.
            projection: The projected static features of the customer's candidates.
            cart_candidate_matrix: The static features of `cart_candidates`.
        """
        cart_matrix = self._cart.build_matrix(self.scored_products)
        return network.predict_shares(projection, cart_candidate_matrix, cart_matrix, self.build_context())

    def build_context(self) -> Floats32:
        """Return the vector of the features that are the same for all products."""
        return np.array(
            [*self._store.context.values(), *self._customer.context.values(), *self._cart.context], np.float32
        )

    def estimate_shares(self) -> Floats:
        """Return a heuristic basket share for each candidate, which weights the sampling of negative examples."""
        purchases = self._customer.by_product
        recency = purchases.recency[purchases.slots[self.candidates]]
        co_purchase_rates = self._cart.get_max_co_purchase_rate(self.candidates)
        return self._store.expected_share[self.candidates] + 0.02 * recency + 0.05 * co_purchase_rates

    def describe_product(self, product: int) -> str:
        """Return a sentence that states the main inputs for `product`. It is not an attribution of the output."""
        if not self._store.has_sold[product]:
            return "Never sold before this day."
        personal_clause = self._describe_cart_relation(product) or self._describe_customer_relation(product)
        return f"{personal_clause}; {self._describe_sales(product)}."

    def _select_cart_candidates(self) -> Ints:
        if isinstance(self._cart, EmptyCartFeatures):
            return np.empty(0, np.int64)
        selected_products = self._cart.select_candidates()
        new_products = selected_products[~self._customer.is_candidate.take(selected_products)]
        return np.array(sorted(set(new_products.tolist()).difference(self.cart.tolist())), np.int64)

    def _describe_cart_relation(self, product: int) -> str | None:
        store, cart = self._store, self._cart
        if isinstance(cart, EmptyCartFeatures):
            return None
        lifted_base_rate = _MIN_CO_PURCHASE_LIFT * store.recent_sales[product] / store.recent_trip_count
        if cart.get_max_co_purchase_rate(product) >= max(_MIN_CO_PURCHASE_RATE, lifted_base_rate):
            return f"Often bought with {self._format_label(cart.find_top_co_purchase(product))}"
        categories = store.groups.indices[CATEGORY]
        same_category = cart.products[(categories[cart.products] == categories[product]) & (cart.products != product)]
        if len(same_category) and not self._customer.by_product.count_purchases(product):
            return f"Same category as {self._format_label(int(same_category[0]))} in the cart"
        return None

    def _describe_customer_relation(self, product: int) -> str:
        purchases = self._customer.purchase_summary
        category_count = self._customer.by_group.count_purchases(self._store.groups.indices[CATEGORY, product])
        if category_count and product not in purchases:
            return f"New, in a category bought {format_count(category_count, 'time')}"
        return purchases.describe_product(product)

    def _describe_sales(self, product: int) -> str:
        store = self._store
        if store.last_day_sales[product] < _MIN_LAST_DAY_SALES:
            return f"sold {format_count(int(store.recent_sales[product]), 'time')} lately"
        rate = store.last_day_sales[product] / store.last_day_trip_count
        percentage = f"{rate:.0%}" if rate >= 0.1 else f"{rate:.1%}"
        age = self._history.day - store.last_day
        relative_day = "yesterday" if age == 1 else f"{age:,} days ago"
        discount = store.compute_discount(product)
        discount_clause = f", at {discount:.0%} off" if discount >= _MIN_DISCOUNT else ""
        return f"in {percentage} of baskets {relative_day}{discount_clause}"

    def _format_label(self, product: int) -> str:
        label = self._history.catalogue.get_label(product)
        return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[: _MAX_LABEL_LENGTH - 3]}..."
