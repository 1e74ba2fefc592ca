"""Calibrates a network's scores on a sample of the adds before each of the store's checkpoints."""

import hashlib
import json
import logging
from itertools import groupby

import numpy as np

from tcnbr_tui.arrays import Floats, Ints
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.dataset.history import History
from tcnbr_tui.files import get_user_directory
from tcnbr_tui.scoring.learned.bundled import load_bundled_index
from tcnbr_tui.scoring.learned.calibration_curve import CalibrationCurve, ScoreSet, fit_curve
from tcnbr_tui.scoring.learned.checkpoints import ModelSource, hash_trips, write_cache_file
from tcnbr_tui.scoring.learned.forecast import create_forecast
from tcnbr_tui.scoring.learned.network import Network

logger = logging.getLogger(__name__)

# Increment this after any change to the fit, and rebuild the bundled index.
_VERSION = 1
_SAMPLE_COUNT = 160
_MIN_POOL_TRIPS = 200
_MAX_POOL_DAYS = 40
_MAX_HASHED_TRIPS = 2_000


class Calibrator:
    """Supplies the calibration curve for each day of one store. A curve is fitted once, and cached on disk."""

    def __init__(self, model_source: ModelSource) -> None:
        self._model_source = model_source
        self._curves: dict[tuple[int, PriceRule], CalibrationCurve] = {}

    def get_curve(self, day: int, price_rule: PriceRule) -> CalibrationCurve:
        """Return the curve of the latest checkpoint before `day`, or the identity if there is none."""
        checkpoint = self._model_source.select_checkpoint(day)
        if (checkpoint, price_rule) not in self._curves:
            task = self.create_task(checkpoint, price_rule)
            self._curves[checkpoint, price_rule] = task.load_or_fit_curve() if task else CalibrationCurve()
        return self._curves[checkpoint, price_rule]

    def create_task(self, checkpoint: int, price_rule: PriceRule) -> "CalibrationTask | None":
        """Return the task for the store's first `checkpoint` trips, or None if they span one day or have no network."""
        if not checkpoint:
            return None
        history = self._model_source.get_checkpoint_history(checkpoint)
        network = self._model_source.get_network(history.day, price_rule)
        if network is None or history.purchases.trip_day[0] == history.purchases.trip_day[-1]:
            return None
        return CalibrationTask(self._model_source, network, history)


class CalibrationTask:
    """Calibrates one network on the latest trips of one history.

    Attributes:
        key: A hash of the network and of the latest trips, whose mean prices summarize the earlier ones.
    """

    def __init__(self, model_source: ModelSource, network: Network, history: History) -> None:
        self._model_source = model_source
        self._network = network
        self._history = history
        trip_count = history.purchases.trip_count
        trips = range(max(trip_count - _MAX_HASHED_TRIPS, 0), trip_count)
        digest = hashlib.sha256(hash_trips(history.purchases, history.catalogue, trips).encode())
        digest.update(network.output_weights.tobytes())
        self.key = f"v{_VERSION}-{trip_count:06}-{digest.hexdigest()[:20]}"

    def load_or_fit_curve(self) -> CalibrationCurve:
        """Return the bundled or cached curve, or else fit and cache it."""
        bundled_probabilities = load_bundled_index().calibrations.get(self.key)
        if bundled_probabilities is not None:
            return CalibrationCurve(bundled_probabilities)
        path = get_user_directory("cache") / "calibrations" / f"{self.key}.json"
        try:
            return CalibrationCurve(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            logger.debug("Calibration cache miss for %s: %r", self.key, error)
        curve = self.fit_curve()
        content = json.dumps(curve.probabilities.tolist()).encode()
        write_cache_file(path, lambda temporary_path: temporary_path.write_bytes(content))
        return curve

    def fit_curve(self) -> CalibrationCurve:
        """Fit the curve to a seeded sample of adds, each scored as of its own day."""
        rng = np.random.default_rng(0)
        adds = []
        for day, trips in groupby(self._sample_trips().tolist(), self._history.purchases.trip_day.item):
            history = self._history.rewind_to_day(day)
            adds += [self._sample_add(history, trip, rng) for trip in trips]
        score_sets, outcomes = zip(*adds, strict=True)
        return fit_curve(score_sets, outcomes)

    def _sample_trips(self) -> Ints:
        """Return the trips of evenly spaced items on the latest days, so that every add has the same weight."""
        purchases = self._history.purchases
        first_busy_day = purchases.trip_day[-_MIN_POOL_TRIPS:][0]
        # The first day has no history to score from.
        days = purchases.trip_day[1:][np.diff(purchases.trip_day) > 0]
        busy_day_count = int(np.count_nonzero(days >= first_busy_day))
        day_count = min(max(busy_day_count, self._model_source.min_calibration_day_count), _MAX_POOL_DAYS)
        first_item = purchases.trip_start[purchases.trip_day.searchsorted(days[-day_count:][0])]
        item_count = len(purchases.item_product) - first_item
        items = first_item + np.linspace(0, item_count, min(_SAMPLE_COUNT, item_count), endpoint=False, dtype=np.int64)
        return purchases.trip_start.searchsorted(items, "right") - 1

    def _sample_add(self, history: History, trip: int, rng: "np.random.Generator") -> tuple[ScoreSet, Floats]:
        """Return the scores at a random point of `trip`, and each candidate's actual share of the remaining adds."""
        purchases = self._history.purchases
        receipt = rng.permutation(purchases.receipt(trip))
        cart, remaining_products = np.split(receipt, [rng.integers(len(receipt))])
        customer_features = self._model_source.features_type(history, int(purchases.trip_customer[trip]))
        forecast = create_forecast(self._network, customer_features, CalibrationCurve()).given(cart.tolist())
        return forecast.open_scores, (forecast.open_candidates == remaining_products[:, None]).mean(axis=0)
