"""The hyperparameters of each scorer that has any. They are apart from the scorers so that `--help` needs no SciPy."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from tcnbr_tui.config.options import OptionSet, declare_option, declare_option_set
from tcnbr_tui.config.value_types import ValueType, allow_keywords, make_decimal_type, make_integer_type

_FRACTION = make_decimal_type(0, 1)
_DECAY = make_decimal_type(Decimal("0.01"), 1)
_COUNT = make_integer_type(1, 10**6)


def _declare_hyperparameter(name: str, default: str, value_type: ValueType, help: str) -> Any:
    return declare_option(name, value_type.parse(default), value_type, help, "constants of tifu-knn and up-cf")


@dataclass(frozen=True)
class TifuKnnConfig(OptionSet):
    """The hyperparameters of `tifu-knn`."""

    neighbour_count: int = _declare_hyperparameter(
        "tifu-neighbours", "300", _COUNT, "The number of nearest customers that tifu-knn averages."
    )
    own_weight: Decimal = _declare_hyperparameter(
        "tifu-own-weight", "0.2", _FRACTION, "The weight of the customer's own vector; the neighbours get the rest."
    )
    group_count: int = _declare_hyperparameter(
        "tifu-groups", "1", make_integer_type(1, 50), "The number of groups that a customer's baskets are split into."
    )
    basket_decay: Decimal = _declare_hyperparameter(
        "tifu-basket-decay", "0.97", _DECAY, "The weight of a basket relative to the next one."
    )
    group_decay: Decimal = _declare_hyperparameter(
        "tifu-group-decay", "0.7", _DECAY, "The weight of a group relative to the next one."
    )


@dataclass(frozen=True)
class UpCfConfig(OptionSet):
    """The hyperparameters of `up-cf`."""

    neighbour_count: int | Literal["all"] = _declare_hyperparameter(
        "up-neighbours", "300", allow_keywords(_COUNT, "all"), "The number of most similar customers that up-cf uses."
    )
    recent_trip_count: int = _declare_hyperparameter(
        "up-recent-trips", "25", _COUNT, "The number of a customer's latest trips that up-cf counts."
    )
    asymmetry: Decimal = _declare_hyperparameter(
        "up-asymmetry", "0.75", _FRACTION, "The cosine's asymmetry. A low one discounts customers who buy everything."
    )
    locality: Decimal = _declare_hyperparameter(
        "up-locality", "2", make_decimal_type(0, 20), "The similarity's exponent. A high one weights the nearest more."
    )


@dataclass(frozen=True)
class Hyperparameters(OptionSet):
    """The configs of all scorers, so that a value persists while another scorer is selected."""

    tifu_knn: TifuKnnConfig = declare_option_set(TifuKnnConfig)
    up_cf: UpCfConfig = declare_option_set(UpCfConfig)

    def find_config(self, config_type: type[OptionSet]) -> OptionSet:
        """Return the nested config of that type."""
        return next(config for config in vars(self).values() if isinstance(config, config_type))
