"""Adapts a user's scorer class to `Scorer`, and validates everything that it returns."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tcnbr_tui.arrays import Floats
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.config.options import Option
from tcnbr_tui.config.value_types import POWER
from tcnbr_tui.dataset.history import GUEST, History
from tcnbr_tui.errors import PluginError
from tcnbr_tui.plugins import load_plugin, wrap_plugin_errors
from tcnbr_tui.scoring.protocol import Forecast, Scorer, exclude_unsold_products

# A class's `power` attribute has the same valid range as `--power`.
_POWER_OPTION = Option("power", "auto", POWER, help="", group="", affects_list=True)
_GUEST_FAILURE = "failed for a guest (customer is tcnbr_tui.GUEST, which is not an index into history.customers)"


class PluginScorer(Scorer):
    """Wraps a user's scorer, and converts its exceptions and invalid results to `PluginError`.

    Args:
        spec: The import path of a class with `score(history, customer)`, or the class or instance itself.
    """

    def __init__(self, spec: ComponentSpec) -> None:
        self._name = spec.name
        self._plugin = load_plugin("scorer", spec, "score(history, customer)")

    def prepare(self, days: Iterable[int], price_rule: PriceRule = PriceRule.MEAN) -> None:
        """Call the plugin's `prepare`, if it has one."""
        if hasattr(self._plugin, "prepare"):
            with wrap_plugin_errors("scorer", self._name):
                self._plugin.prepare(days)

    def score(self, history: History, customer: int) -> Forecast:
        """Call the plugin's `score`, which may return a `Forecast` or one number for each product."""
        failure = _GUEST_FAILURE if customer == GUEST else "failed"
        with wrap_plugin_errors("scorer", self._name, failure):
            result = self._plugin.score(history, customer)
            forecast = result if isinstance(result, Forecast) else Forecast(history, customer, result)
            power = _POWER_OPTION.parse(getattr(self._plugin, "power", forecast.power))
            power = forecast.power if power == "auto" else power
            return _ValidatedForecast(self._name, forecast, history, customer, float(power))


class _ValidatedForecast(Forecast):
    """A proxy for a plugin's forecast, which also validates the forecasts derived from it."""

    def __init__(self, scorer_name: str, forecast: Forecast, history: History, customer: int, power: float) -> None:
        scores = _validate_scores(scorer_name, forecast.scores, history)
        super().__init__(history, customer, exclude_unsold_products(history, scores), str(forecast.notice))
        self._scorer_name = scorer_name
        self._forecast = forecast
        self.power = power
        self.basket_shares = forecast.basket_shares

    def given(self, cart: Sequence[int]) -> Forecast:
        with wrap_plugin_errors("scorer", self._scorer_name):
            result = self._forecast.given(cart)
            if result is self._forecast:
                return self
            if not isinstance(result, Forecast):
                raise PluginError(
                    f"The scorer {self._scorer_name} must return a Forecast from given(cart), "
                    f"not {type(result).__name__}."
                )
            return _ValidatedForecast(self._scorer_name, result, self.history, self.customer, self.power)

    def share(self, score: float) -> float | None:
        with wrap_plugin_errors("scorer", self._scorer_name):
            share = self._forecast.share(score)
            return None if share is None else float(share)

    def reason(self, product: int) -> str:
        with wrap_plugin_errors("scorer", self._scorer_name):
            return str(self._forecast.reason(product))


def _validate_scores(scorer_name: str, result: Any, history: History) -> Floats:
    """Return `result` as a new array with one finite number or NaN for each product."""
    product_count = len(history.catalogue)
    requirement = f"The scorer {scorer_name} must return one number for each of the {product_count:,} products"
    try:
        # This copies, since the plugin may reuse its array for the next customer.
        scores = np.array(result, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise PluginError(f"{requirement}, but its {type(result).__name__} cannot be read as numbers.") from error
    if scores.shape != (product_count,):
        actual = f"the shape {scores.shape}" if scores.ndim else repr(result)
        raise PluginError(f"{requirement}, but it returned {actual}.")
    infinite_products = np.flatnonzero(np.isinf(scores))
    if len(infinite_products):
        raise PluginError(
            f"The scorer {scorer_name} gave product {history.catalogue.ids[infinite_products[0]]} an infinite score. "
            "Use NaN for a product that is not a candidate."
        )
    return scores
