"""The sparse forecast of the learned scorers: a few hundred candidates' scores over a base that a day shares."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.dataset.history import History
from tcnbr_tui.scoring.learned.calibration_curve import CalibrationCurve, ScoreSet
from tcnbr_tui.scoring.learned.columns import Floats32
from tcnbr_tui.scoring.learned.customer_features import CustomerFeatures
from tcnbr_tui.scoring.learned.features import Features
from tcnbr_tui.scoring.learned.network import Network
from tcnbr_tui.scoring.learned.store_features import StoreFeatures
from tcnbr_tui.scoring.protocol import Forecast

# A product that is not a candidate for a customer is bought less often than its store-wide share suggests.
_NON_CANDIDATE_FACTOR = 0.5


class _BaseScores:
    """One day's scores of the products that the network does not evaluate.

    Attributes:
        scores: One number for each product, or NaN for a product that has never sold.
        total: Their sum.
        ceiling: The highest of them that any forecast uses. Only a candidate can have a higher score.
    """

    def __init__(self, history: History) -> None:
        store_features = history.derived(StoreFeatures)
        scores = _NON_CANDIDATE_FACTOR * store_features.expected_share
        self.scores = np.where(store_features.has_sold, scores, np.nan)
        self.total = float(scores.sum())
        scores[store_features.candidates] = 0
        self.ceiling = float(scores.max())


class _Opening(NamedTuple):
    """What all carts of one customer and day share. `projection` has a column for each of their candidates."""

    network: Network
    customer_features: CustomerFeatures
    projection: Floats32
    curve: CalibrationCurve
    uses_cart: bool


class LearnedForecast(Forecast):
    """A forecast whose scores are expected shares, from 0 to 1, of the items that the customer has yet to add.

    Obtain one from `create_forecast`. A query that only the candidates can answer does not build `scores`.

    Attributes:
        candidates: The products that have a score from the network, ascending.
    """

    source = "learned"
    power = 2.0
    basket_shares = True

    def __init__(
        self,
        opening: _Opening,
        features: Features,
        candidate_scores: Floats,
        initial_forecast: "LearnedForecast | None" = None,
    ) -> None:
        # `Forecast.__init__` is not called, since it takes the dense scores.
        self.history = opening.customer_features.history
        self.customer = opening.customer_features.customer
        self.notice = ""
        order = features.scored_products.argsort(kind="stable")
        self.candidates = features.scored_products[order]
        self._candidate_scores = candidate_scores[order]
        self._base = self.history.derived(_BaseScores)
        self._opening = opening
        self._features = features
        self._initial_forecast = initial_forecast

    @cached_property
    def scores(self) -> Floats:  # type: ignore[override]
        """One number for each product in the catalogue, or NaN for a product that has never sold."""
        scores = self._base.scores.copy()
        scores[self.candidates] = self._candidate_scores
        return scores

    @cached_property
    def best_score(self) -> float:
        """The highest score."""
        best_score = float(self._candidate_scores.max(initial=0))
        return best_score if best_score > self._base.ceiling else super().best_score

    @property
    def open_candidates(self) -> Ints:
        """The `candidates` that are not in the cart."""
        return np.setdiff1d(self.candidates, self._features.cart)

    @property
    def open_scores(self) -> ScoreSet:
        """The scores of `open_candidates`, and the sum of the base scores of all other products."""
        other_total = self._base.total - float(self._base.scores.take(self.candidates).sum())
        is_open = np.ones(len(self.candidates), bool)
        is_open[self.candidates.searchsorted(self._features.cart_overlap)] = False
        return ScoreSet(self._candidate_scores[is_open], other_total)

    def get_score(self, product: int) -> float:
        """Return `scores[product]`."""
        index = self.candidates.searchsorted(product)
        if index < len(self.candidates) and self.candidates[index] == product:
            return self._candidate_scores.item(index)
        return self._base.scores.item(product)

    def get_scores(self, products: Ints) -> Floats:
        """Return `scores[products]`."""
        indices = self.candidates.searchsorted(products)
        if len(self.candidates) and (self.candidates.take(indices, mode="clip") == products).all():
            return self._candidate_scores.take(indices)
        return super().get_scores(products)

    def find_products_at_least(self, min_score: float) -> Ints:
        """Return the products whose score is at least `min_score`, ascending."""
        if min_score <= self._base.ceiling:
            return super().find_products_at_least(min_score)
        return self.candidates[self._candidate_scores >= min_score]

    def locate_score(self, score: float) -> tuple[int, Ints]:
        """Return the number of products with a higher score than `score`, and the products with exactly that score."""
        if score <= self._base.ceiling:
            return super().locate_score(score)
        return int(np.count_nonzero(self._candidate_scores > score)), self.candidates[self._candidate_scores == score]

    def given(self, cart: Sequence[int]) -> "LearnedForecast":
        """Rescore the candidates with the features of `cart`. The order and repeats in `cart` have no effect."""
        return self.given_many([cart])[0]

    def given_many(self, carts: Iterable[Sequence[int]]) -> list["LearnedForecast"]:
        """Return `given(cart)` for each of `carts`, with the features of the products that they add built together."""
        if self._initial_forecast is not None:
            return self._initial_forecast.given_many(carts)
        opening = self._opening
        sorted_carts = [tuple(sorted(set(cart))) if opening.uses_cart else () for cart in carts]
        features_by_cart = {
            cart: Features(opening.customer_features, np.array(cart, np.int64)) for cart in set(sorted_carts) if cart
        }
        forecast_by_cart: dict[tuple[int, ...], LearnedForecast] = {(): self}
        if features_by_cart:
            added_products = np.concatenate([features.cart_candidates for features in features_by_cart.values()])
            added_matrix = opening.customer_features.build_static_matrix(added_products)
            for cart, features in features_by_cart.items():
                added_count = len(features.cart_candidates)
                forecast_by_cart[cart] = self._rescore_candidates(features, added_matrix[:, :added_count])
                added_matrix = added_matrix[:, added_count:]
        return [forecast_by_cart[cart] for cart in sorted_carts]

    def share(self, score: float) -> float:
        """Return the calibrated probability that a product with `score` is the next add."""
        return self._opening.curve.convert_score(float(score)) / self._normalizer

    def reason(self, product: int) -> str:
        """Return a sentence that states the network's main inputs for `product`."""
        return self._features.describe_product(product)

    def _rescore_candidates(self, features: Features, cart_candidate_matrix: Floats32) -> "LearnedForecast":
        opening = self._opening
        scores = features.predict_shares(opening.network, opening.projection, cart_candidate_matrix)
        # The network never learned to score a product that is in the cart, so that keeps its initial score.
        in_cart = self.candidates.searchsorted(features.cart_overlap)
        scores[in_cart] = self._candidate_scores[in_cart]
        return LearnedForecast(opening, features, scores, self)

    @cached_property
    def _normalizer(self) -> float:
        return self._opening.curve.compute_normalizer(self.open_scores)


def create_forecast(
    network: Network, customer_features: CustomerFeatures, curve: CalibrationCurve, *, uses_cart: bool = True
) -> LearnedForecast:
    """Return a customer's empty-cart forecast.

    Args:
        network: The day's network.
        customer_features: The features of the customer and day.
        curve: Converts the scores to probabilities.
        uses_cart: Whether `Forecast.given` rescores.
    """
    features = Features(customer_features, np.empty(0, np.int64))
    static_matrix = customer_features.build_static_matrix(customer_features.candidates)
    opening = _Opening(network, customer_features, network.project_features(static_matrix), curve, uses_cart)
    scores = features.predict_shares(network, opening.projection, cart_candidate_matrix=static_matrix[:, :0])
    return LearnedForecast(opening, features, scores)
