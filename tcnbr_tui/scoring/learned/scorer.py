"""The learned scorers, which rank products by their expected share of the basket, conditioned on the cart."""

from collections.abc import Iterable
from typing import Self

from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.dataset.history import History
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scoring.baselines import BlendScorer
from tcnbr_tui.scoring.learned.calibration import Calibrator
from tcnbr_tui.scoring.learned.checkpoints import LocalModelSource, ModelSource, PretrainedModelSource
from tcnbr_tui.scoring.learned.forecast import create_forecast
from tcnbr_tui.scoring.protocol import Forecast, Scorer


class LearnedScorer(Scorer):
    """Scores with the pretrained networks, and never trains.

    Attributes:
        uses_cart: Whether `Forecast.given` rescores.
    """

    uses_cart = True

    def __init__(self, model_source: ModelSource) -> None:
        self._model_source = model_source
        self._calibrator = Calibrator(model_source)

    @classmethod
    def create(cls, store: Store, progress: ProgressCallback) -> Self:
        """Use the checkpoints of the full store, even if `store` is a subset."""
        return cls(PretrainedModelSource(store.root))

    def prepare(self, days: Iterable[int], price_rule: PriceRule = PriceRule.MEAN) -> None:
        """Load or train the networks for `days`, and calibrate them."""
        for day in sorted(set(map(int, days))):
            if self._model_source.get_network(day, price_rule) is not None:
                self._calibrator.get_curve(day, price_rule)

    def score(self, history: History, customer: int) -> Forecast:
        """Run the day's network, or fall back to `blend` with a notice if there is too little history."""
        network = self._model_source.get_network(history.day, history.price_rule)
        if network is None or not history.purchases.trip_count:
            forecast = BlendScorer().score(history, customer)
            forecast.notice = "Too little history before this day to learn from, so blend is scoring."
            return forecast
        curve = self._calibrator.get_curve(history.day, history.price_rule)
        customer_features = self._model_source.features_type(history, customer)
        return create_forecast(network, customer_features, curve, uses_cart=self.uses_cart)


class LocalLearnedScorer(LearnedScorer):
    """Scores with networks that are trained on the open data."""

    @classmethod
    def create(cls, store: Store, progress: ProgressCallback) -> Self:
        """Train on the full store when a day first needs it, with extra features if the data has no dates."""
        if store.root.is_end_aligned:
            # Imported lazily, since it needs SciPy and scikit-learn.
            from tcnbr_tui.scoring.learned.undated import UndatedModelSource

            return cls(UndatedModelSource(store.root, progress))
        return cls(LocalModelSource(store.root, progress))


class WithoutCart(LearnedScorer):
    """The ablation of `LearnedScorer` that keeps the empty-cart scores for the whole trip."""

    uses_cart = False
