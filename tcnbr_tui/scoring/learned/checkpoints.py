"""Selects the network for a day, from the bundled models, the cache or training.

A checkpoint is a number of trips. Its model is trained on that many of the data's first trips, and on no others.
"""

import hashlib
import logging
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from tcnbr_tui.arrays import Ints, reindex_densely
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.dataset.catalogue import Catalogue
from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.purchases import Purchases
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import OutputError
from tcnbr_tui.files import get_user_directory, write_atomically
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scoring.learned.bundled import BundledModel, load_bundled_index, load_bundled_network
from tcnbr_tui.scoring.learned.customer_features import CustomerFeatures
from tcnbr_tui.scoring.learned.examples import build_examples, find_return_trips
from tcnbr_tui.scoring.learned.network import Network

logger = logging.getLogger(__name__)

# Increment this after any change to the features or the training, and rebuild the bundled models.
_VERSION = 2

BUNDLED_CHECKPOINTS_PER_DOUBLING = 3
MIN_RETURN_TRIPS = 400

# Local training blocks the user, so its checkpoints are sparser.
_LOCAL_CHECKPOINTS_PER_DOUBLING = 1
# With fewer positive examples, `blend` ranks better than a network.
_MIN_POSITIVE_EXAMPLES = 1_500
_FIRST_CHECKPOINT = 500
# Calibration needs fewer trips than training. Doubling this reaches `_FIRST_CHECKPOINT`.
_FIRST_CALIBRATION = _FIRST_CHECKPOINT / 8
_MAX_TRAINING_TRIPS = 8_000
_TRAINING_DAY_COUNT = 80
_MEMBER_COUNT = 2
_LOAD_ERRORS = (OSError, ValueError, KeyError, EOFError, RuntimeError, BadZipFile, zlib.error)


@lru_cache(maxsize=8)
def list_checkpoints(trip_count: int, per_doubling: int, first: float = _FIRST_CHECKPOINT) -> list[int]:
    """Return the checkpoints up to `trip_count`, ascending: a geometric series with `per_doubling` terms an octave."""
    steps = range(per_doubling * trip_count.bit_length())
    checkpoints = [round(first * 2 ** (step / per_doubling)) for step in steps]
    return [checkpoint for checkpoint in checkpoints if checkpoint <= trip_count]


def compute_model_name(purchases: Purchases, catalogue: Catalogue, checkpoint: int) -> str:
    """Return the file name of the model for the first `checkpoint` trips of `purchases`.

    The name hashes exactly the training inputs, so a stale model is never loaded.
    """
    return f"v{_VERSION}-{checkpoint:06}-{hash_trips(purchases, catalogue, range(checkpoint))}.npz"


def hash_trips(purchases: Purchases, catalogue: Catalogue, trips: range) -> str:
    """Return a hash of `trips` and of their products' attributes, which no other product or customer affects."""
    trip_slice = slice(trips.start, trips.stop)
    items = slice(purchases.trip_start[trips.start], purchases.trip_start[trips.stop])
    products, item_product_ranks = reindex_densely(purchases.item_product[items])
    _, trip_customer_ranks = reindex_densely(purchases.trip_customer[trip_slice])
    categories = catalogue.categories[products]
    category_ranks = np.where(categories < 0, -1, np.unique(categories, return_inverse=True)[1])

    digest = hashlib.sha256("\0".join([catalogue.ids[product] for product in products.tolist()]).encode())
    # The order and the dtypes of these arrays determine the names of existing model files.
    for array in (
        catalogue.prices[products],
        category_ranks,
        purchases.trip_day[trip_slice],
        trip_customer_ranks.astype(np.int32) + 1,
        purchases.trip_start[trips.start : trips.stop + 1],
        item_product_ranks.astype(np.int32) + 1,
        purchases.item_quantity[items].astype(np.int32),
        purchases.item_lines[items],
        purchases.item_paid[items],
    ):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:20]


class ModelSource(ABC):
    """Supplies the network for each day of one store.

    Attributes:
        features_type: Computes the customer features that this source's networks take.
        min_calibration_day_count: The least number of trading days that a calibration samples from.
    """

    features_type: type[CustomerFeatures] = CustomerFeatures
    min_calibration_day_count = 7

    def __init__(self, store: Store) -> None:
        self._store = store

    @abstractmethod
    def get_network(self, day: int, price_rule: PriceRule) -> Network | None:
        """Return a network that was not trained on any trip from `day` on, or None if too few trips precede `day`."""

    def select_checkpoint(self, day: int) -> int:
        """Return the number of trips that training and calibration may use for `day`, which grows by doubling."""
        trip_count = self._count_trips_before(day)
        return max(list_checkpoints(trip_count, _LOCAL_CHECKPOINTS_PER_DOUBLING, _FIRST_CALIBRATION), default=0)

    def get_checkpoint_history(self, checkpoint: int) -> History:
        """Return the history just after the first `checkpoint` trips, with a catalogue that has no later line."""
        last_day = int(self._store.purchases.trip_day[checkpoint - 1])
        return self._store.get_history(last_day + 1).apply_price_rule(PriceRule.CURRENT)

    def _count_trips_before(self, day: int) -> int:
        return int(self._store.purchases.trip_day.searchsorted(day))


class PretrainedModelSource(ModelSource):
    """The bundled networks, which were trained on Ta-Feng."""

    def get_network(self, day: int, price_rule: PriceRule) -> Network | None:
        """Return the latest network whose trips precede `day` if that is within Ta-Feng's dates, and else the last.

        The choice does not depend on the content of the data, which may be any part or variant of Ta-Feng.
        """
        index = load_bundled_index()
        first_day, last_day = index.days
        models = index.models
        if self._store.has_dates and first_day <= day <= last_day:
            models = [model for model in models if model.last_day < day]
        return load_bundled_network(models[-1]) if models else None


class LocalModelSource(ModelSource):
    """Networks trained on the store itself, on demand, and cached on disk. For Ta-Feng they are the bundled ones.

    Under `current` prices, a network is trained with the catalogue as of its checkpoint.

    Attributes:
        cache_subdirectory: The location of the model files within the user's cache directory.
    """

    cache_subdirectory = "models"

    def __init__(self, store: Store, progress: ProgressCallback) -> None:
        super().__init__(store)
        self._progress = progress
        self._model_names: dict[tuple[int, PriceRule], str] = {}
        self._networks_by_name: dict[str, Network | None] = {}

    def get_network(self, day: int, price_rule: PriceRule) -> Network | None:
        """Return the network of the latest checkpoint before `day`, training it if necessary."""
        bundled_checkpoints = list_checkpoints(self._count_trips_before(day), BUNDLED_CHECKPOINTS_PER_DOUBLING)
        if not bundled_checkpoints:
            return None
        for model in load_bundled_index().models:
            if model.checkpoint == bundled_checkpoints[-1] and self._is_trained_on_store(model, price_rule):
                return load_bundled_network(model)
        checkpoint = self.select_checkpoint(day)
        name = self.get_model_name(checkpoint, price_rule)
        if name not in self._networks_by_name:
            self._networks_by_name[name] = self._load_or_train_network(checkpoint, price_rule)
        return self._networks_by_name[name]

    def get_model_name(self, checkpoint: int, price_rule: PriceRule) -> str:
        """Return the file name of the model for `checkpoint` under `price_rule`."""
        if (checkpoint, price_rule) not in self._model_names:
            catalogue = self._get_catalogue(checkpoint, price_rule)
            self._model_names[checkpoint, price_rule] = compute_model_name(self._store.purchases, catalogue, checkpoint)
        return self._model_names[checkpoint, price_rule]

    def _is_trained_on_store(self, model: BundledModel, price_rule: PriceRule) -> bool:
        expected_name = model.rewound_name if price_rule == PriceRule.CURRENT else model.name
        return self.get_model_name(model.checkpoint, price_rule) == expected_name

    def _get_catalogue(self, checkpoint: int, price_rule: PriceRule) -> Catalogue:
        if price_rule == PriceRule.CURRENT:
            return self.get_checkpoint_history(checkpoint).catalogue
        return self._store.catalogue

    def _load_or_train_network(self, checkpoint: int, price_rule: PriceRule) -> Network | None:
        path = get_user_directory("cache") / self.cache_subdirectory / self.get_model_name(checkpoint, price_rule)
        try:
            network = Network.load(path)
        except _LOAD_ERRORS as error:
            logger.debug("Model cache miss for %s: %r", path.name, error)
        else:
            logger.debug("Model cache hit for %s", path.name)
            return network
        training_store = replace(self._store, catalogue=self._get_catalogue(checkpoint, price_rule))
        trained_network = self._train_network(training_store, checkpoint)
        if trained_network is not None:
            write_cache_file(path, trained_network.save)
        return trained_network

    def _train_network(self, store: Store, checkpoint: int) -> Network | None:
        trips = find_return_trips(store.purchases, checkpoint)
        if len(trips) < MIN_RETURN_TRIPS:
            logger.info("Not training checkpoint %d: it has only %d return trips", checkpoint, len(trips))
            return None
        examples = build_examples(store, self._sample_trips(trips), self.features_type, self._progress)
        positive_count = np.count_nonzero(examples.shares)
        if positive_count < _MIN_POSITIVE_EXAMPLES:
            logger.info("Not training checkpoint %d: it has only %d positive examples", checkpoint, positive_count)
            return None
        from tcnbr_tui.scoring.learned.training import train_network

        logger.info("Training checkpoint %d on %d examples", checkpoint, len(examples.shares))
        return train_network(examples, _MEMBER_COUNT, self._progress)

    def _sample_trips(self, trips: Ints) -> Ints:
        """Sample from the later trips, on a bounded number of days, since each day's store features have a cost."""
        rng = np.random.default_rng(0)
        trips = trips[-max(_MAX_TRAINING_TRIPS, len(trips) * 3 // 4) :]
        trip_days = self._store.purchases.trip_day[trips]
        days = rng.permutation(np.unique(trip_days))
        # A store with few trips a day needs more days to fill the sample, and each of them is cheap.
        day_count = max(_TRAINING_DAY_COUNT, len(days) * _MAX_TRAINING_TRIPS // len(trips))
        eligible_trips = trips[np.isin(trip_days, days[:day_count])]
        return np.sort(rng.permutation(eligible_trips)[:_MAX_TRAINING_TRIPS])


def write_cache_file(path: Path, write: Callable[[Path], object]) -> None:
    """Call `write` with a temporary path that then replaces `path`. A failure is only logged."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path, overwrite=True) as temporary_path:
            write(temporary_path)
    except (OSError, OutputError) as error:
        logger.info("Cannot cache %s: %s", path.name, error)
