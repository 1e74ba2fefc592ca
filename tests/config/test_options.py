"""Option declarations: stable serialized names, nested sets, and component specs."""

import pickle
from decimal import Decimal

import pytest

from tcnbr_tui.config.choices import BudgetPolicy, Mode
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.errors import InternalError, OptionError, TcnbrError, UserError
from tcnbr_tui.simulation.settings import Settings


class ConstantScorer:
    def score(self, history, customer):
        return [1.0] * len(history.catalogue)


@pytest.mark.parametrize("defaults", [Settings(), DataSettings()])
def test_option_set_default_values_round_trip_through_text(defaults):
    assert defaults.replace_values(defaults.format_values()) == defaults


def test_settings_nested_options_are_set_by_flat_name():
    settings = Settings().replace_values({"margin_weight": 2, "--min-price": "5", "tifu-groups": 3, "mode": "SWAP"})
    assert settings.objective.margin_weight == 2
    assert settings.constraints.active == (("min-price", Decimal(5)),)
    assert settings.hyperparameters.tifu_knn.group_count == 3
    assert settings.mode is Mode.SWAP
    assert Settings().replace_values(settings.format_values()) == settings


def test_settings_explicit_value_overrides_preset():
    settings = Settings().replace_values({"preset": "paper", "budget": "mean"})
    assert (settings.scorer.name, settings.budget) == ("personal", BudgetPolicy.MEAN)


def test_scoring_settings_exclude_budget_and_other_scorers_hyperparameters():
    settings = Settings().replace_values({"scorer": "up-cf"})
    assert settings.replace_values({"budget": 5, "tifu-groups": 3}).scoring == settings.scoring
    assert settings.replace_values({"up-locality": 3}).scoring != settings.scoring


def test_component_spec_of_object_keeps_identity_through_pickle():
    first, second = (Settings().replace_values({"scorer": ConstantScorer()}).scorer for _ in range(2))
    assert first.name == second.name
    assert first != second
    assert pickle.loads(pickle.dumps(first)) == first


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"budgt": 5}, "There is no option 'budgt'. Did you mean budget?"),
        ({"budget": "fixed"}, "budget must be .* not 'fixed'"),
        ({"min-price": 9, "max-price": 5}, "min-price 9 is above max-price 5"),
        ({"min-score": "0.1 lerned=0.2"}, "min-score names the scorer 'lerned'"),
    ],
)
def test_settings_invalid_value_names_option_and_value(values, message):
    with pytest.raises(OptionError, match=message):
        Settings().replace_values(values)


def test_internal_error_is_not_caught_as_user_error():
    error = InternalError("The swap returned an infeasible list.")
    assert isinstance(error, TcnbrError)
    assert not isinstance(error, UserError)
    assert "bug in tcnbr-tui" in str(error)
