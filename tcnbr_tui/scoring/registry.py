"""The built-in scorers by name. A scorer's module is imported only when `factory` creates it."""

from dataclasses import dataclass
from typing import Self

from tcnbr_tui.config.components import ComponentSpec, make_component_type
from tcnbr_tui.config.options import OptionSet
from tcnbr_tui.scoring.hyperparameters import Hyperparameters, TifuKnnConfig, UpCfConfig


@dataclass(frozen=True)
class ScorerEntry:
    """A built-in scorer.

    Attributes:
        class_path: Its class, as `package.module:Name`.
        description: A few words for menus.
        config_type: The class of its hyperparameters, if it has any.
    """

    class_path: str
    description: str
    config_type: type[OptionSet] | None = None


SCORERS = {
    "learned": ScorerEntry("tcnbr_tui.scoring.learned.scorer:LearnedScorer", "a pretrained neural network"),
    "learned-local": ScorerEntry(
        "tcnbr_tui.scoring.learned.scorer:LocalLearnedScorer", "the network, trained on this data"
    ),
    "blend": ScorerEntry("tcnbr_tui.scoring.baselines:BlendScorer", "own habits and what sells now"),
    "personal": ScorerEntry("tcnbr_tui.scoring.baselines:PersonalScorer", "the paper's: times bought"),
    "personal-popular": ScorerEntry(
        "tcnbr_tui.scoring.baselines:PersonalPopularScorer", "times bought, then best sellers"
    ),
    "popular": ScorerEntry("tcnbr_tui.scoring.baselines:PopularScorer", "the shop's best sellers"),
    "tifu-knn": ScorerEntry("tcnbr_tui.scoring.tifu_knn:TifuKnnScorer", "recent baskets and neighbours", TifuKnnConfig),
    "up-cf": ScorerEntry("tcnbr_tui.scoring.up_cf:UpCfScorer", "what similar customers buy", UpCfConfig),
}

WITHOUT_CART = "tcnbr_tui.scoring.learned:WithoutCart"
"""The ablation of `learned` without cart features. It is built in, but on no menu."""


def is_external_scorer(name: str) -> bool:
    """Tell whether `name` has the form of a class path or a file path."""
    return any(separator in name for separator in ":./\\")


SCORER_TYPE = make_component_type(SCORERS, is_external_scorer, "package.module:Name", "a file of scores")


@dataclass(frozen=True)
class ScoringSettings:
    """All settings that scores depend on. The budget is not among them.

    Attributes:
        scorer: The selected scorer.
        hyperparameters: Its config, or None if it has none or all values are the defaults.
    """

    scorer: ComponentSpec
    hyperparameters: OptionSet | None = None

    @property
    def allows_prefetch(self) -> bool:
        """Whether a trip may be scored before it is opened. Another scorer may train, or be the user's own."""
        return self.scorer == ComponentSpec("learned")

    @classmethod
    def from_hyperparameters(cls, scorer: ComponentSpec, hyperparameters: Hyperparameters) -> Self:
        """Return the settings of `scorer`, with only its own config out of `hyperparameters`."""
        entry = None if scorer.is_object else SCORERS.get(scorer.name)
        if entry is None or entry.config_type is None:
            return cls(scorer)
        config = hyperparameters.find_config(entry.config_type)
        return cls(scorer, None if config == entry.config_type() else config)
