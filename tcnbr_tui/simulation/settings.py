"""The settings of a cart, which nest those of the objective, the constraints and the scorers."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal, Self

from tcnbr_tui.config.choices import BudgetPolicy, BudgetScope, LabelStyle, Mode, PriceRule, SwapRule
from tcnbr_tui.config.components import CLASS_PATH_PATTERN, ComponentSpec, allow_plugins, make_component_type
from tcnbr_tui.config.options import OptionSet, declare_option, declare_option_set
from tcnbr_tui.config.value_types import (
    AMOUNT,
    BOOLEAN,
    allow_keywords,
    format_value,
    make_choice_type,
    make_decimal_type,
    make_enum_type,
    make_integer_type,
    make_optional_type,
)
from tcnbr_tui.errors import OptionError
from tcnbr_tui.scoring.hyperparameters import Hyperparameters
from tcnbr_tui.scoring.registry import SCORER_TYPE, SCORERS, WITHOUT_CART, ScoringSettings, is_external_scorer
from tcnbr_tui.selection.settings import ConstraintSettings, ObjectiveSettings, SelectionSettings
from tcnbr_tui.selection.solvers.registry import SOLVER_TYPE, SOLVERS

MAX_K = 100
BUDGET_POLICIES = (BudgetPolicy.TRUE_COST, BudgetPolicy.MEAN, BudgetPolicy.PREDICTED, BudgetPolicy.SEGMENT)
"""The policies that compute an amount."""

PRESETS = {
    "paper": {"scorer": "personal", "candidates": "20", "value": "rank", "budget": "true-cost", "swap-rule": "paper"},
    "tifu-knn-untuned": {
        "scorer": "tifu-knn",
        "tifu-neighbours": "300",
        "tifu-own-weight": "0.7",
        "tifu-groups": "7",
        "tifu-basket-decay": "0.9",
        "tifu-group-decay": "0.7",
    },
    "up-cf-untuned": {
        "scorer": "up-cf",
        "up-neighbours": "all",
        "up-recent-trips": "25",
        "up-asymmetry": "0.75",
        "up-locality": "5",
    },
}
PRESET = make_choice_type(*PRESETS)

REPLAY_SHOPPER = ComponentSpec("replay")
REACTIVE_SHOPPER = ComponentSpec("reactive")
_SHOPPER_NAMES = (REPLAY_SHOPPER.name, REACTIVE_SHOPPER.name)

_BUILT_IN_COMPONENTS = {
    "scorer": (*SCORERS, WITHOUT_CART),
    "solver": tuple(SOLVERS),
    "shopper": _SHOPPER_NAMES,
    "budget": (),
    "constraint": (),
}
COMPONENT_OPTIONS = tuple(_BUILT_IN_COMPONENTS)
"""The options whose value may be a user's class, object or file."""

_RATE = make_decimal_type(0, 1, "RATE")
_EXACT_SOLVERS = ", ".join(name for name, entry in SOLVERS.items() if entry.is_exact)
_CART_GROUP = "cart"
_LIST_GROUP = "list"
_DISPLAY_GROUP = "what is shown"
_SHOPPER_GROUP = "shopper"


@dataclass(frozen=True)
class BehaviourSettings(OptionSet):
    """The behavioural assumptions of the reactive shopper."""

    forget_rate: Decimal = declare_option(
        "forget-rate",
        Decimal("0.2"),
        _RATE,
        "The probability that the reactive shopper forgets a receipt product until the list shows it.",
        _SHOPPER_GROUP,
        affects_list=False,
    )
    substitute_rate: Decimal = declare_option(
        "substitute-rate",
        Decimal("0.3"),
        _RATE,
        "The probability that they take a noticed product in place of an intended one of its category.",
        _SHOPPER_GROUP,
        affects_list=False,
    )
    impulse_rate: Decimal = declare_option(
        "impulse-rate",
        Decimal("0.02"),
        _RATE,
        "The probability that they take any other noticed product.",
        _SHOPPER_GROUP,
        affects_list=False,
    )


@dataclass(frozen=True)
class Settings(OptionSet):
    """Every option of a cart. The order of the fields is that of `--help`, recordings and result columns."""

    budget: BudgetPolicy | Decimal | ComponentSpec = declare_option(
        "budget",
        BudgetPolicy.AUTO,
        allow_plugins(allow_keywords(AMOUNT, BudgetPolicy.AUTO, *BUDGET_POLICIES, BudgetPolicy.NONE)),
        "The most to spend. auto is true-cost on a real trip and mean on the next; none is the classical top-k.",
        _CART_GROUP,
    )
    scope: BudgetScope = declare_option(
        "scope",
        BudgetScope.CART,
        make_enum_type(BudgetScope),
        "Whether the budget covers the cart and the list, or the list alone.",
        _CART_GROUP,
    )
    mode: Mode = declare_option(
        "mode",
        Mode.REOPTIMISE,
        make_enum_type(Mode, aliases={"reoptimize": Mode.REOPTIMISE}),
        "Solve again after each event, or swap in one product. none, top-k and affordable are baselines.",
        _CART_GROUP,
    )
    prices: PriceRule = declare_option(
        "prices",
        PriceRule.AUTO,
        make_enum_type(PriceRule),
        "mean is the paper's, over all time; current is the latest. auto is current on the next trip, else mean.",
        _CART_GROUP,
    )
    quantities: bool = declare_option(
        "quantities",
        False,
        BOOLEAN,
        "The cart takes the receipt's quantities, and the list proposes the usual ones.",
        _CART_GROUP,
    )
    simulated_removal_rate: Decimal = declare_option(
        "second-thoughts",
        Decimal(0),
        _RATE,
        "The probability that a replay first adds another product of the category, and later removes it.",
        _CART_GROUP,
        affects_list=False,
    )
    seed: int = declare_option(
        "seed",
        0,
        make_integer_type(0, 2**32 - 1),
        "Seeds the order of each receipt, the simulated shoppers and the solver genetic.",
        _CART_GROUP,
    )
    scorer: ComponentSpec = declare_option(
        "scorer",
        ComponentSpec("learned"),
        SCORER_TYPE,
        f"What scores the products: {SCORER_TYPE.description}.",
        _LIST_GROUP,
    )
    solver: ComponentSpec = declare_option(
        "solver",
        ComponentSpec("cp-sat"),
        SOLVER_TYPE,
        f"What chooses the list: {SOLVER_TYPE.description}. Exact: {_EXACT_SOLVERS}.",
        _LIST_GROUP,
    )
    k: int | Literal["auto"] = declare_option(
        "k",
        10,
        allow_keywords(make_integer_type(1, MAX_K), "auto"),
        "The maximum length of the list; auto predicts the basket's size.",
        _LIST_GROUP,
    )
    candidate_count: int | None = declare_option(
        "candidates",
        None,
        make_optional_type(make_integer_type(1, 10**7), "all"),
        "Choose among the N best eligible products, not all of them.",
        _LIST_GROUP,
    )
    objective: ObjectiveSettings = declare_option_set(ObjectiveSettings)
    labels: LabelStyle = declare_option(
        "labels",
        LabelStyle.AUTO,
        make_enum_type(LabelStyle),
        "What a product is shown as: its name or alias, or its ID. auto keeps IDs that are easy to say.",
        _DISPLAY_GROUP,
        affects_list=False,
    )
    reveal: bool = declare_option(
        "reveal",
        False,
        BOOLEAN,
        "Mark the listed products that are on the receipt.",
        _DISPLAY_GROUP,
        affects_list=False,
    )
    constraints: ConstraintSettings = declare_option_set(ConstraintSettings)
    hyperparameters: Hyperparameters = declare_option_set(Hyperparameters)
    swap_rule: SwapRule = declare_option(
        "swap-rule",
        SwapRule.EXCHANGE,
        make_enum_type(SwapRule),
        "exchange follows the cart with one improving move per event; paper only repairs the list.",
        _CART_GROUP,
    )
    shopper: ComponentSpec = declare_option(
        "shopper",
        REPLAY_SHOPPER,
        make_component_type(_SHOPPER_NAMES, CLASS_PATH_PATTERN.fullmatch, "package.module:Name"),
        "Who takes each step: replay adds the real receipt, reactive responds to the list, or package.module:Name.",
        _SHOPPER_GROUP,
        affects_list=False,
    )
    behaviour: BehaviourSettings = declare_option_set(BehaviourSettings)
    custom_constraint: ComponentSpec | None = declare_option(
        "constraint",
        None,
        make_optional_type(make_component_type((), CLASS_PATH_PATTERN.fullmatch, "package.module:Name")),
        "A constraint class of your own, as package.module:Name.",
        "constraints",
    )

    def __post_init__(self) -> None:
        # The floor of a misspelt scorer would silently never apply.
        score_floor = dict(self.constraints.active).get("min-score")
        if score_floor is None:
            return
        for name, _ in score_floor.by_scorer:
            if name not in SCORERS and name != self.scorer.name and not is_external_scorer(name):
                raise OptionError(f"min-score names the scorer {name[:80]!r}, which must be {SCORER_TYPE.description}.")

    @cached_property
    def scoring(self) -> ScoringSettings:
        """The subset that scores depend on."""
        return ScoringSettings.from_hyperparameters(self.scorer, self.hyperparameters)

    @cached_property
    def selection(self) -> SelectionSettings:
        """The subset that a ranking depends on."""
        return SelectionSettings(
            self.scorer.name,
            self.quantities,
            self.candidate_count,
            self.objective,
            self.constraints,
            self.custom_constraint,
        )

    @property
    def is_rescored_for_cart(self) -> bool:
        """Whether scores are conditioned on the cart. The paper's swap keeps those of the empty cart."""
        return not (self.mode == Mode.SWAP and self.swap_rule == SwapRule.PAPER)

    @property
    def has_constraints(self) -> bool:
        """Whether any constraint beyond the budget is on. The automatic score floor is not one."""
        return bool(self.constraints.active or self.custom_constraint)

    @property
    def is_replay(self) -> bool:
        """Whether the shopper replays the receipt, regardless of the list."""
        return self.shopper == REPLAY_SHOPPER

    def get_external_components(self) -> dict[str, ComponentSpec]:
        """Return the users' classes, objects and files that these settings select, by option name."""
        values = self.get_values()
        return {name: values[name] for name in COMPONENT_OPTIONS if is_external_component(name, values[name])}

    def replace_values(self, values: Mapping[str, object]) -> Self:
        """Return a copy with other values. The key `preset` supplies its values for the options that are not given.

        Raises:
            OptionError: If a name or a value is invalid.
        """
        explicit_values = dict(values)
        preset = format_value(explicit_values.pop("preset", None)).lower()
        if preset != "none" and preset not in PRESETS:
            raise OptionError(f"preset must be {PRESET.description}, not {preset[:80]!r}.")
        return super().replace_values({**PRESETS.get(preset, {}), **explicit_values})

    @classmethod
    def is_list_affected_by(cls, name: str) -> bool:
        """Tell whether a change of the option `name`, or of `preset`, requires a new list."""
        return name == "preset" or cls.find_option(name).affects_list

    def reset_non_list_options(self) -> Self:
        """Return a copy with the default of each option that affects no list, for use as a cache key."""
        options = self.get_options().values()
        return self.replace_parsed_values(
            {option.name: option.default for option in options if not option.affects_list}
        )


def is_external_component(option_name: str, value: object) -> bool:
    """Tell whether setting an option would load a user's code or file. Nothing is imported or opened.

    Args:
        option_name: The option, spelt as a name, a flag or a keyword.
        value: Its value, as text or as a Python value.

    Returns:
        False for a built-in component, and for a name or a value that `Settings` would reject.
    """
    try:
        option = Settings.find_option(option_name)
        spec = option.parse(value)
    except OptionError:
        return False
    if not isinstance(spec, ComponentSpec):
        return False
    return spec.is_object or spec.name not in _BUILT_IN_COMPONENTS[option.name]
