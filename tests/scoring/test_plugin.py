"""Loading a user's scorer class, and validating its results."""

import sys
from textwrap import dedent

import numpy as np
import pytest

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.history import GUEST
from tcnbr_tui.errors import PluginError
from tcnbr_tui.scoring.factory import create_scorer
from testkit.stores import make_store

STORE = make_store([(0, "ann", "jam"), (0, "ann", "tea"), (1, "ann", "tea")], {"jam": 4, "tea": 3})


@pytest.fixture
def run_plugin(tmp_path, monkeypatch):
    """Return a function that writes `mine.py` to the working directory and scores the next day with `mine:Mine`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run_plugin(source):
        (tmp_path / "mine.py").write_text(dedent(source).lstrip())
        return create_scorer(ComponentSpec("mine:Mine"), STORE).score(STORE.get_history(STORE.next_day), 0)

    yield run_plugin
    sys.modules.pop("mine", None)


def make_source(return_expression):
    return f"class Mine:\n    def score(self, history, customer):\n        return {return_expression}\n"


@pytest.mark.parametrize(
    ("return_expression", "expected"), [("-history.catalogue.prices", [-4, -3]), ("[float('nan'), 2]", [np.nan, 2])]
)
def test_plugin_number_sequence_becomes_scores(run_plugin, return_expression, expected):
    np.testing.assert_array_equal(run_plugin(make_source(return_expression)).scores, expected)


def test_plugin_forecast_subclass_is_proxied_and_validated(run_plugin):
    forecast = run_plugin("""
        from tcnbr_tui.scoring.protocol import Forecast

        class CartForecast(Forecast):
            def given(self, cart):
                return CartForecast(self.history, self.customer, [7] * (1 + len(cart)))

            def reason(self, product):
                return ["Custom reason."][product]

        class Mine:
            def score(self, history, customer):
                return CartForecast(history, customer, [1, 2], "Custom notice.")
    """)
    assert (forecast.notice, forecast.reason(0)) == ("Custom notice.", "Custom reason.")
    assert forecast.given([0]).scores.tolist() == [7, 7]
    with pytest.raises(PluginError, match="shape"):
        forecast.given([0, 1])
    with pytest.raises(PluginError, match="IndexError"):
        forecast.reason(1)


@pytest.mark.parametrize(("power", "expected"), [("'auto'", 1), ("3", 3)])
def test_plugin_power_is_parsed_as_option(run_plugin, power, expected):
    assert run_plugin(make_source("[1, 2]") + f"    power = {power}").power == expected


@pytest.mark.parametrize(("expression", "message"), [("1 / 0", "ZeroDivisionError.*line 5"), ("'high'", "ValueError")])
def test_plugin_share_fault_raises_plugin_error(run_plugin, expression, message):
    forecast = run_plugin(f"""
        from tcnbr_tui import Forecast

        class ShareForecast(Forecast):
            def share(self, score):
                return {expression}

        class Mine:
            def score(self, history, customer):
                return ShareForecast(history, customer, [1, 2])
    """)
    with pytest.raises(PluginError, match=message):
        forecast.share(1)


def test_plugin_indexing_by_guest_raises_plugin_error():
    class TableScorer:
        def score(self, history, customer):
            return np.ones((len(history.customers), len(history.catalogue)))[customer]

    with pytest.raises(PluginError, match=r"failed for a guest .*GUEST.*IndexError"):
        create_scorer(ComponentSpec.from_object(TableScorer), STORE).score(STORE.get_history(STORE.next_day), GUEST)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_source("1 / 0"), r"failed: ZeroDivisionError: division by zero \(mine.py, line 3\)"),
        (make_source("[1, 2, 3]"), r"each of the 2 products, but it returned the shape \(3,\)"),
        (make_source("None"), "but it returned None"),
        (make_source("{'jam': 1}"), "its dict cannot be read as numbers"),
        (make_source("[1, float('inf')]"), "product tea an infinite score"),
        ("import no_such_package", "could not be loaded: ModuleNotFoundError.*line 1"),
        ("raise SystemExit(3)", "could not be loaded: SystemExit"),
        ("class Mine(", "could not be loaded: SyntaxError"),
        ("class Other: ...", "has no attribute 'Mine'"),
        ("class Mine: ...", r"needs a method score\(history, customer\)"),
    ],
)
def test_plugin_fault_raises_plugin_error(run_plugin, source, message):
    with pytest.raises(PluginError, match=message):
        run_plugin(source)
