"""The simulated A/B test: an evaluation in which the same reactive shoppers meet every mode."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from tcnbr_tui.config.choices import Mode
from tcnbr_tui.simulation.settings import Settings
from tcnbr_tui.text import join_words

SIMULATION_MODES = (Mode.NONE, Mode.TOP_K, Mode.AFFORDABLE, Mode.SWAP, Mode.REOPTIMISE)
"""The arms of the test. The first is the control."""

SIMULATION_METRICS = ("spend", "cart_margin", "over_budget", "checkout_deletes", "list_adds", "recovered")
"""The outcomes of the test, which lead its results."""

_DISCLAIMER = "These are assumptions, not measurements of real shoppers."


def apply_simulation_defaults(options: Mapping[str, object]) -> dict[str, object]:
    """Return the options of `evaluate` that `simulate` stands for. A value in `options` overrides its default."""
    return {"live": True, "shopper": "reactive", "mode": ",".join(SIMULATION_MODES), **options}


def describe_assumptions(*variants: Settings) -> str:
    """State the behavioural assumptions behind the results of `variants`, or return "" if all replay the receipt."""
    reactive_variants = [settings for settings in variants if _is_reactive(settings)]
    plugin_names = {
        settings.shopper.name: None for settings in variants if not (settings.is_replay or _is_reactive(settings))
    }
    sentences = [f"Shoppers are simulated by {name}, whose code defines their behaviour." for name in plugin_names]
    if reactive_variants:
        behaviours = [settings.behaviour for settings in reactive_variants]
        forget_rate = _format_rates([behaviour.forget_rate for behaviour in behaviours])
        substitute_rate = _format_rates([behaviour.substitute_rate for behaviour in behaviours])
        impulse_rate = _format_rates([behaviour.impulse_rate for behaviour in behaviours])
        sentences.append(
            f"Simulated shoppers forget {forget_rate} of the real receipt, notice list position r with probability "
            f"1 / log2(r + 1), take {substitute_rate} of noticed substitutes and {impulse_rate} of other noticed "
            "products, and delete at checkout until the cart fits the budget."
        )
    return " ".join([*sentences, _DISCLAIMER]) if sentences else ""


def _is_reactive(settings: Settings) -> bool:
    return settings.shopper.name == "reactive" and not settings.shopper.is_object


def _format_rates(rates: Sequence[Decimal]) -> str:
    return join_words([f"{(100 * rate).normalize():f}%" for rate in dict.fromkeys(rates)], "or")
