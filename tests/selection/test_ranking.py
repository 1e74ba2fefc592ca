"""A ranking of sparse scores, against a plain sort of the dense ones."""

from math import isnan

import numpy as np
import pytest

from tcnbr_tui import Accept, Delete, Dismiss, Step, open_cart
from tcnbr_tui.evaluation.metrics import METRICS
from tcnbr_tui.scoring.learned.forecast import LearnedForecast


@pytest.mark.parametrize("mode", ["reoptimise", "swap", "top-k", "affordable"])
def test_events_on_listed_products_do_not_build_dense_scores(ta_feng, monkeypatch, mode):
    monkeypatch.setattr(LearnedForecast, "scores", property(lambda _: pytest.fail("The dense scores were built.")))
    cart = open_cart(ta_feng, "12345", 3, mode=mode, budget=1000)
    cart.apply(Accept(1))
    cart.apply(Dismiss(1))
    cart.apply(Delete(ta_feng.catalogue.ids[cart.state.cart[0].product]))
    for _ in range(3):
        state = cart.apply(Accept(1))
        assert len(cart.engine.get_ranking(state).get_top_products(state.k, state.request.excluded)) == state.k
        METRICS["optimum_share"].compute(cart.engine, state)
    assert cart.state.hit_counts.add_count > 2


@pytest.mark.parametrize("options", [{}, {"min_price": 50}, {"min_score": "none"}, {"scorer": "personal-popular"}])
def test_ranks_and_top_products_match_plain_sort(ta_feng, options):
    cart = open_cart(ta_feng, "12345", 3, **options)
    cart.apply(Step())
    ranking = cart.engine.get_ranking(cart.state)
    scores, popularity = ranking.scores.tolist(), ranking.history.popularity.tolist()
    min_price = options.get("min_price", 0)
    products = [product for product, score in enumerate(scores) if not isnan(score)]
    products.sort(key=lambda product: (-scores[product], -popularity[product], product))
    excluded = frozenset(products[::500] + products[1:6])
    is_candidate = [ranking.prices[product] >= min_price and product not in excluded for product in products]

    expected_ranks = 1 + np.cumsum(is_candidate) - is_candidate
    for position in (*range(20), *range(20, 1000, 15), *range(1000, len(products), 300)):
        assert ranking.get_rank(products[position], excluded) == expected_ranks[position]
    for count in (1, 10, 200, 1000):
        assert ranking.get_top_products(count, excluded).tolist() == np.array(products)[is_candidate][:count].tolist()
