"""The contract that every scorer must satisfy."""

import pickle

import numpy as np
import pytest

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.history import GUEST
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.registry import SCORERS
from testkit.stores import make_store

PLUGIN_PATH = "tcnbr_tui.scoring.baselines:BlendScorer"


@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.slow] if name == "learned-local" else [])
        for name in (*SCORERS, PLUGIN_PATH)
    ]
)
def spec(request, monkeypatch):
    # The contract holds for any network, so a short training is enough.
    monkeypatch.setattr("tcnbr_tui.scoring.learned.training._MAX_ROUNDS", 2)
    return ComponentSpec(request.param)


def score_customer(scorer, store, day_offset, customer_id="c07"):
    history = store.get_history(int(store.purchases.trip_day[0]) + day_offset)
    return scorer.score(history, store.find_customer(customer_id))


def get_scores_by_id(forecast):
    """Return the scores of the candidates, by product ID."""
    pairs = zip(forecast.history.catalogue.ids, forecast.scores.tolist(), strict=True)
    return {product_id: score for product_id, score in pairs if not np.isnan(score)}


@pytest.mark.slow
def test_scores_are_independent_of_later_lines(spec, store_factory, tmp_path, monkeypatch):
    earlier_lines = store_factory.generate_lines(days=range(16))
    new_id_lines = [(16, "a-newcomer", "novelty"), (16, "c07", "novelty")]
    continuations = [
        store_factory.generate_lines(seed=1, days=range(16, 17)),
        store_factory.generate_lines(seed=2, days=range(16, 40)) + new_id_lines,
    ]
    initial_scores = []
    cart_scores = []
    for index, later_lines in enumerate(continuations):
        # A separate cache makes `learned-local` train on each store.
        monkeypatch.setenv("TCNBR_HOME", str(tmp_path / str(index)))
        store = store_factory.build_store(earlier_lines + later_lines)
        forecast = score_customer(create_scorer(spec, store), store, 16)
        assert not forecast.notice
        initial_scores.append(get_scores_by_id(forecast))
        cart_scores.append(get_scores_by_id(forecast.given([store.catalogue.find_product("pasta")])))
    assert initial_scores[0]
    assert initial_scores[0] == initial_scores[1]
    assert cart_scores[0] == cart_scores[1]


@pytest.mark.slow
def test_forecasts_are_valid_and_independent_of_query_order(spec, store_factory):
    store = store_factory.build_store()
    scorer = create_scorer(spec, store)
    scorer_copy = pickle.loads(pickle.dumps(scorer))
    queries = [(day_offset, customer_id) for day_offset in (3, 17, 18) for customer_id in ("c07", "c31")]
    forecasts = [score_customer(scorer, store, *query) for query in queries]
    store_copy = store_factory.build_store()
    reversed_forecasts = [score_customer(scorer_copy, store_copy, *query) for query in reversed(queries)]
    assert list(map(get_scores_by_id, forecasts)) == list(map(get_scores_by_id, reversed(reversed_forecasts)))

    for forecast in forecasts:
        assert forecast.scores.shape == (len(store.catalogue),)
        assert not np.isinf(forecast.scores).any()
        assert "unsold" not in get_scores_by_id(forecast)
        assert get_scores_by_id(forecast.given([])) == get_scores_by_id(forecast)
        assert get_scores_by_id(forecast.given([0, 5, 2])) == get_scores_by_id(forecast.given([2, 0, 5, 2]))
        for reason in map(forecast.given([2]).reason, range(len(store.catalogue))):
            assert reason.endswith(".")
            assert len(reason) < 100


def test_tiny_store_is_scored_from_first_day(spec):
    store = make_store([(0, "ann", "tea"), (1, "ann", "tea"), (1, "bob", "jam")], {"tea": 3, "jam": 4})
    scorer = create_scorer(spec, store)
    assert get_scores_by_id(score_customer(scorer, store, 0, "ann")) == {}
    assert list(get_scores_by_id(score_customer(scorer, store, 1, "ann"))) == ["tea"]
    assert "jam" not in get_scores_by_id(score_customer(scorer, store, 1, "bob"))
    assert "tea" in get_scores_by_id(score_customer(scorer, store, 9000, "ann"))


@pytest.mark.slow
def test_guest_is_scored_as_customer_without_trips(spec, store_factory):
    store = store_factory.build_store([*store_factory.generate_lines(), (19, "newcomer", "pasta")])
    scorer = create_scorer(spec, store)
    expected = score_customer(scorer, store, 18, "newcomer")
    forecast = scorer.score(expected.history, GUEST)
    assert get_scores_by_id(forecast) == get_scores_by_id(expected)
    assert get_scores_by_id(forecast.given([2])) == get_scores_by_id(expected.given([2]))
    assert bool(forecast.notice) == (spec.name in ("personal", "up-cf")) == (not get_scores_by_id(forecast))
    assert forecast.reason(2).startswith("New to this customer")
