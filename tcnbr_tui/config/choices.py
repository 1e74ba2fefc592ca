"""The enums of the cart's options. Each value is the serialized name in flags, scripts and JSON."""

from enum import StrEnum


class Mode(StrEnum):
    """How the list is updated after an event."""

    REOPTIMISE = "reoptimise"
    SWAP = "swap"
    NONE = "none"
    TOP_K = "top-k"
    AFFORDABLE = "affordable"

    @property
    def is_baseline(self) -> bool:
        """Whether the mode is a baseline, which does not select a list for its total cost."""
        return self not in (Mode.REOPTIMISE, Mode.SWAP)


class SwapRule(StrEnum):
    """Whether the swap rescores and makes an improving move, or only repairs the list as the paper does."""

    EXCHANGE = "exchange"
    PAPER = "paper"


class BudgetScope(StrEnum):
    """Whether the budget covers the cart and the list, or the list alone."""

    CART = "cart"
    LIST = "list"


class BudgetPolicy(StrEnum):
    """How a trip's budget is determined. `FIXED` (an amount) and `PLUGIN` (a class) are no option values."""

    AUTO = "auto"
    TRUE_COST = "true-cost"
    MEAN = "mean"
    PREDICTED = "predicted"
    SEGMENT = "segment"
    NONE = "none"
    FIXED = "fixed"
    PLUGIN = "plugin"


class PriceRule(StrEnum):
    """Whether a product's price is its mean over all sales, or its latest before the trip."""

    AUTO = "auto"
    MEAN = "mean"
    CURRENT = "current"


class ValueBasis(StrEnum):
    """Whether a product's objective value derives from its score or its rank."""

    SCORE = "score"
    RANK = "rank"


class LabelStyle(StrEnum):
    """Whether a product is displayed by its name or alias, or by its ID."""

    AUTO = "auto"
    ALIAS = "alias"
    ID = "id"
