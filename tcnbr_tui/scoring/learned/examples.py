"""Turns past trips into training rows, each with the features of its own day."""

from dataclasses import dataclass

import numpy as np

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.dataset.purchases import Purchases
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scoring.learned.columns import Floats32
from tcnbr_tui.scoring.learned.customer_features import CustomerFeatures
from tcnbr_tui.scoring.learned.features import Features

_NEGATIVES_WITH_EMPTY_CART = 24
_NEGATIVES_WITH_CART = 12
_MAX_CART_SIZE = 60


@dataclass(frozen=True, eq=False)
class Examples:
    """A training set, with a row for each sampled combination of trip, cart and candidate.

    Attributes:
        features: The inputs, with the shape `[row, feature]`.
        shares: The target: 1 / the number of products still to be added if the candidate was bought, and otherwise 0.
        weights: The inverse of the row's sampling probability.
        trips: The row's trip, ascending.
    """

    features: Floats32
    shares: Floats
    weights: Floats
    trips: Ints

    def slice_before(self, trip_count: int) -> "Examples":
        """Return the rows from the store's first `trip_count` trips."""
        stop = self.trips.searchsorted(trip_count)
        return Examples(self.features[:stop], self.shares[:stop], self.weights[:stop], self.trips[:stop])


def find_return_trips(purchases: Purchases, trip_count: int) -> Ints:
    """Return those of the first `trip_count` trips whose customer also has a trip on an earlier day."""
    days = purchases.trip_day[:trip_count]
    _, first_trips, customers = np.unique(purchases.trip_customer[:trip_count], return_index=True, return_inverse=True)
    return np.flatnonzero(days > days[first_trips][customers])


def build_examples(
    store: Store, trips: Ints, features_type: type[CustomerFeatures], progress: ProgressCallback
) -> Examples:
    """Sample rows from each trip twice: with an empty cart, and with a random subset of its receipt in the cart.

    Args:
        store: The data set.
        trips: The trips to sample from, ascending. Each is also the seed of its own samples.
        features_type: Computes the features of a customer and day.
        progress: Called once for each trip. It may raise to cancel.
    """
    purchases = store.purchases
    batches = []
    for completed_count, trip in enumerate(trips.tolist()):
        progress("Reading past trips", completed_count, len(trips))
        history = store.get_history(int(purchases.trip_day[trip]))
        customer_features = features_type(history, int(purchases.trip_customer[trip]))
        receipt = purchases.receipt(trip)
        rng = np.random.default_rng(trip)
        carts = [receipt[:0]]
        if len(receipt) > 1:
            shuffled_receipt = rng.permutation(receipt)
            cart_size = rng.integers(1, min(len(receipt), _MAX_CART_SIZE))
            carts.append(np.sort(shuffled_receipt[:cart_size]))
        for cart in carts:
            batches.append(_sample_rows(customer_features, trip, receipt, cart, rng))
    return Examples(
        features=np.concatenate([batch.features for batch in batches]),
        shares=np.concatenate([batch.shares for batch in batches]),
        weights=np.concatenate([batch.weights for batch in batches]),
        trips=np.concatenate([batch.trips for batch in batches]),
    )


def _sample_rows(
    customer_features: CustomerFeatures, trip: int, receipt: Ints, cart: Ints, rng: "np.random.Generator"
) -> Examples:
    """Keep every bought candidate, and an importance sample of the rest that prefers the plausible ones."""
    features = Features(customer_features, cart)
    is_bought = np.isin(features.candidates, receipt)
    importances = np.sqrt(features.estimate_shares())
    negative_count = _NEGATIVES_WITH_CART if len(cart) else _NEGATIVES_WITH_EMPTY_CART
    negative_probabilities = np.minimum(1, importances * negative_count / max(importances.sum(), 1e-9))
    probabilities = np.where(is_bought, 1, negative_probabilities)
    is_sampled = rng.random(len(probabilities)) < probabilities

    products = features.candidates[is_sampled]
    context_rows = np.tile(features.build_context(), (len(products), 1))
    return Examples(
        features=np.hstack([features.build_matrix(products).T, context_rows]),
        shares=is_bought[is_sampled] / (len(receipt) - len(cart)),
        weights=1 / probabilities[is_sampled],
        trips=np.full(len(products), trip),
    )
