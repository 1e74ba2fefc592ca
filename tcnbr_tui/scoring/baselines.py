"""Scorers that need no training: three that count purchases, and a recency-weighted blend."""

import numpy as np

from tcnbr_tui.arrays import Floats
from tcnbr_tui.dataset.history import History
from tcnbr_tui.scoring.protocol import Forecast, Scorer, describe_missing_history

_PERSONAL_HALF_LIFE_DAYS = 120.0
_PERSONAL_WEIGHT = 0.5
# Pseudo-counts that shrink the rates of a customer with few trips, and of a store with few recent trips.
_CUSTOMER_PRIOR_TRIPS = 5.0
_STORE_PRIOR_TRIPS = 40.0
_MAX_STORE_TRIPS = 20_000


class PersonalScorer(Scorer):
    """The paper's PersonTopFreq. Only products that the customer has bought are candidates."""

    def score(self, history: History, customer: int) -> Forecast:
        """Score each product by the number of the customer's trips that contain it."""
        purchase_counts = history.times_bought(customer)
        scores = np.where(purchase_counts > 0, purchase_counts, np.nan)
        return Forecast(history, customer, scores, describe_missing_history(history, customer))


class PopularScorer(Scorer):
    """The non-personalised popularity baseline."""

    def score(self, history: History, customer: int) -> Forecast:
        """Score each product by its number of earlier purchase lines."""
        return Forecast(history, customer, np.where(history.popularity > 0, history.popularity, np.nan))


class PersonalPopularScorer(Scorer):
    """Ranks the customer's products as `PersonalScorer` does, followed by the rest in popularity order."""

    def score(self, history: History, customer: int) -> Forecast:
        """Score a bought product by its count, and any other by its popularity scaled to below 1."""
        purchase_counts = history.times_bought(customer)
        popularity = history.popularity
        scaled_popularity = np.where(popularity > 0, popularity / (popularity.max() + 1), np.nan)
        return Forecast(history, customer, np.where(purchase_counts > 0, purchase_counts, scaled_popularity))


class BlendForecast(Forecast):
    """A forecast whose scores are purchase probabilities."""

    source = "blend"

    def share(self, score: float) -> float:
        """Return `score`, which is already a fraction."""
        return score


class BlendScorer(Scorer):
    """Combines the customer's and the store's recency-weighted purchase rates with a noisy-OR."""

    def score(self, history: History, customer: int) -> Forecast:
        """Score each product by the probability that either rate leads to a purchase."""
        trips = history.trips_of(customer)
        trip_weights = 0.5 ** ((history.day - history.purchases.trip_day[trips]) / _PERSONAL_HALF_LIFE_DAYS)
        item_weights = np.repeat(trip_weights, history.purchases.get_trip_sizes(trips))
        weighted_counts = np.bincount(history.get_purchased_products(customer), item_weights, len(history.catalogue))
        personal_rates = _PERSONAL_WEIGHT * weighted_counts / (trip_weights.sum() + _CUSTOMER_PRIOR_TRIPS)
        store_rates = history.derived(_compute_store_rates)
        return BlendForecast(history, customer, 1 - (1 - personal_rates) * (1 - store_rates))


def _compute_store_rates(history: History) -> Floats:
    """Return a mix of each product's half-day, weekly and all-time rate per trip, or NaN if it has never sold."""
    popularity = history.popularity
    denominator = max(1.0, history.purchases.trip_count, popularity.max())
    overall_rates = np.where(popularity > 0, popularity / denominator, np.nan)
    weekly_rates = _compute_recent_rates(history, half_life=7.0, prior_rates=overall_rates)
    latest_rates = _compute_recent_rates(history, half_life=0.5, prior_rates=weekly_rates)
    return 0.7 * latest_rates + 0.25 * weekly_rates + 0.05 * overall_rates


def _compute_recent_rates(history: History, half_life: float, prior_rates: Floats) -> Floats:
    """Return `History.recent_share`, shrunk towards `prior_rates` when there are few recent trips."""
    days = history.purchases.trip_day
    effective_trip_count = np.sum(0.5 ** ((days[-1:] - days[-_MAX_STORE_TRIPS:]) / half_life))
    weighted_counts = effective_trip_count * history.recent_share(half_life)
    return (weighted_counts + _STORE_PRIOR_TRIPS * prior_rates) / (effective_trip_count + _STORE_PRIOR_TRIPS)
