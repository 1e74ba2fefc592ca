"""`learned-local` on data that has order numbers instead of dates."""

import random

import numpy as np
import pandas as pd
import pytest

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.learned.period_hmm import PeriodHMM
from tcnbr_tui.scoring.learned.undated import PureSVD

WEEK_COUNT = 12


def generate_orders(customer_count=300, seed=0):
    """Return five orders in consecutive weeks for each customer.

    An order has two of its week's three promoted products, and two from the customer's segment, of which there are
    three.
    """
    rng = random.Random(seed)
    rows = []
    for customer in range(customer_count):
        first_week = rng.randrange(WEEK_COUNT - 4)
        for order_number, week in enumerate(range(first_week, first_week + 5), 1):
            product_ids = [f"offer-{week:02}-{index}" for index in rng.sample(range(3), 2)]
            product_ids += [f"segment-{customer % 3}-{index:02}" for index in rng.sample(range(20), 2)]
            rows += [(f"c{customer:03}", order_number, product_id, week) for product_id in product_ids]
    return pd.DataFrame(rows, columns=["user_id", "order_number", "product_id", "week"])


def open_without_weeks(orders):
    return open_store(orders.drop(columns="week"), columns="price=")


def test_store_is_end_aligned_only_with_order_numbers(store_factory):
    orders_with_day_numbers = generate_orders(20).rename(columns={"week": "date", "order_number": "week"})
    assert open_without_weeks(generate_orders(20)).is_end_aligned
    assert not open_without_weeks(orders_with_day_numbers).is_end_aligned
    assert not store_factory.build_store().is_end_aligned


def test_period_hmm_equal_trip_counts_recovers_weeks():
    orders = generate_orders()
    store = open_without_weeks(orders)
    posteriors = PeriodHMM(store.get_history(store.next_day)).posteriors
    np.testing.assert_allclose(posteriors.sum(axis=1), 1, rtol=1e-5)
    last_trip_periods = posteriors[-len(store.customers) :] @ np.arange(posteriors.shape[1])
    assert np.corrcoef(last_trip_periods, orders.groupby("user_id")["week"].max())[0, 1] > 0.8


def test_pure_svd_prefers_products_of_customer_segment():
    store = open_without_weeks(generate_orders())
    history = store.get_history(store.next_day)
    product_ids = np.array(store.catalogue.ids)
    affinities = PureSVD(history).compute_affinities(history.get_purchased_products(0), np.arange(len(product_ids)))[0]
    same_segment_mean = affinities[np.char.startswith(product_ids, "segment-0")].mean()
    different_segment_mean = affinities[np.char.startswith(product_ids, "segment-1")].mean()
    assert same_segment_mean > 5 * abs(different_segment_mean)


@pytest.mark.slow
def test_learned_local_predicts_next_promotions_without_last_trips():
    orders = generate_orders()
    is_last_order = orders["order_number"] == 5
    edited_orders = orders.assign(product_id=orders["product_id"].mask(is_last_order, "a-novelty"))
    score_frames = []
    for store in map(open_without_weeks, (orders, edited_orders)):
        scorer = create_scorer(ComponentSpec("learned-local"), store)
        history = store.get_history(store.next_day - 1)
        scores = [scorer.score(history, customer).scores for customer in range(100)]
        score_frames.append(pd.DataFrame(scores, columns=store.catalogue.ids).dropna(axis=1))
    pd.testing.assert_frame_equal(*score_frames)

    actual_weeks = orders[is_last_order].groupby("user_id")["week"].max().to_numpy()[:100]
    predicted_weeks = score_frames[0].filter(like="offer").idxmax(axis=1).str[6:8].astype(int)
    assert (predicted_weeks == actual_weeks)[actual_weeks < WEEK_COUNT - 1].mean() > 0.6


@pytest.mark.parametrize("customer_count", [1, 2])
def test_latent_models_tiny_history_are_finite(customer_count):
    store = open_without_weeks(generate_orders(customer_count))
    history = store.get_history(int(store.purchases.trip_day[0]) + 1)
    assert np.isfinite(PeriodHMM(history).lifts).all()
    assert np.isfinite(PureSVD(history).compute_affinities(np.zeros(0, np.int64), np.arange(3))).all()
