"""Customer statistics, example trips and sample evaluations, against direct recomputation."""

import re
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given

from tcnbr_tui import evaluate, open_cart, open_store
from tcnbr_tui.analysis import sample_evaluation
from tcnbr_tui.analysis.customer_history import compute_repeat_shares, get_customer_history
from tcnbr_tui.analysis.example_search import TRIP_SEARCHES, find_example_trips, find_next_matching_trip
from tcnbr_tui.analysis.sample_evaluation import MAX_REPLAY_EVENTS, get_latest_trip_numbers, replay_customer_trips
from tcnbr_tui.dataset.history import GUEST
from tcnbr_tui.errors import CommandError, NotFoundError
from testkit.app_driver import run_test_app
from testkit.stores import make_random_store, make_store
from testkit.strategies import seeds


@pytest.mark.slow
@given(seed=seeds)
def test_repeat_shares_match_direct_count(seed):
    store = make_random_store(seed)
    previous_products, repeat_flags = {}, defaultdict(list)
    for trip_index, customer in enumerate(store.purchases.trip_customer.tolist()):
        receipt = store.purchases.receipt(trip_index).tolist()
        if customer in previous_products:
            repeat_flags[customer] += [product in previous_products[customer] for product in receipt]
        previous_products.setdefault(customer, set()).update(receipt)
    expected_shares = [np.mean(repeat_flags[customer]) for customer in sorted(previous_products)]
    assert compute_repeat_shares(store) == pytest.approx(expected_shares)
    trip = open_cart(store, "c2", "last", scorer="blend").state.trip
    assert get_customer_history(store, trip).overall_repeats == (sum(repeat_flags[2]), len(repeat_flags[2]))


def test_customer_history_ta_feng_matches_reference_values(ta_feng):
    history = get_customer_history(ta_feng, open_cart(ta_feng, 12345, 2).state.trip)
    assert history.overall_repeats == (4, 46)
    assert history.overall_repeats.is_rare
    assert history.receipt_repeats == (1, 26)
    history = get_customer_history(ta_feng, open_cart(ta_feng, "01397208", "next").state.trip)
    assert history.trips[6].amount_paid == 1039


def test_example_trips_select_extreme_statistics():
    prices = {f"p{number:02}": 1 + number for number in range(60)}
    ids = list(prices)
    mixed_receipts = {5: ids[:5], 6: ids[:30]}
    lines = [(day, "regular", product_id) for day in range(7) for product_id in ids[10:15]]
    lines += [(day, "explorer", product_id) for day in range(7) for product_id in ids[5 * day + 20 : 5 * day + 25]]
    lines += [(day, "mixed", product_id) for day in range(8) for product_id in mixed_receipts.get(day, ids[40:46])]
    commands = [example.open_command for example in find_example_trips(make_store(lines, prices))]
    expected_trips = [("regular", 7), ("explorer", 7), ("mixed", 6), ("mixed", 7)]
    assert [(command.user, command.trip) for command in commands] == expected_trips


def test_example_trips_small_store_require_second_trip():
    examples = find_example_trips(make_store([(0, "c", "p"), (1, "c", "p")], {"p": 1}))
    assert {example.open_command.trip for example in examples} == {2}
    assert find_example_trips(make_store([(0, "c", "p"), (1, "d", "p")], {"p": 1})) == []


@pytest.mark.slow
@pytest.mark.parametrize("search", TRIP_SEARCHES, ids=lambda search: search.screen.value)
def test_trip_search_returns_first_matching_trip(search):
    store = open_store("example")
    cart = open_cart(store, "#1", 2, budget="mean")
    search_results = []
    for _ in range(3):
        cart.apply(find_next_matching_trip(search, cart.engine, cart.state))
        search_results.append((cart.state.trip.customer, cart.state.trip.number))

    all_trips = [
        (customer, number)
        for customer in store.repeat_customers
        for number in range(2, store.trip_counts[customer] + 1)
    ]
    matching_trips = []
    for customer, number in all_trips[1 : all_trips.index(search_results[-1]) + 1]:
        trip_cart = open_cart(store, store.customers[customer], number, budget="mean")
        if search.predicate(trip_cart.engine, trip_cart.state):
            matching_trips.append((customer, number))
    assert matching_trips == search_results


@pytest.mark.parametrize(
    ("budget", "error_class", "message"),
    [("none", CommandError, "no budget"), (10**6, NotFoundError, "None of the following trips")],
)
def test_trip_search_without_match_raises_error(budget, error_class, message):
    cart = open_cart(make_random_store(0), "c0", scorer="blend", budget=budget)
    with pytest.raises(error_class, match=message):
        find_next_matching_trip(TRIP_SEARCHES[0], cart.engine, cart.state)


@pytest.mark.slow
def test_latest_trip_numbers_truncate_only_long_history(ta_feng):
    assert get_latest_trip_numbers(ta_feng, ta_feng.find_customer("12345")) == range(1, 7)
    assert not get_latest_trip_numbers(ta_feng, GUEST)
    customer = int(ta_feng.trip_counts.argmax())
    cart = open_cart(ta_feng, ta_feng.customers[customer], scorer="popular")
    trip_numbers = get_latest_trip_numbers(ta_feng, customer)
    final_states = list(replay_customer_trips(cart.engine, cart.state, trip_numbers.start))
    assert [state.trip.number for state in final_states] == list(trip_numbers)
    assert trip_numbers[0] > 2
    assert trip_numbers[-1] == cart.state.trip.trip_count
    assert sum(len(state.cart) for state in final_states) <= MAX_REPLAY_EVENTS


@pytest.mark.slow
async def test_average_screen_matches_evaluate(ta_feng, monkeypatch):
    monkeypatch.setattr(sample_evaluation, "CHANGE_SAMPLE_SIZE", 40)
    before, after = evaluate(ta_feng, scorer="blend", budget="auto,mean", protocol="all", sample=40, jobs=1)["results"]
    async with run_test_app(ta_feng) as driver:
        await driver.press_keys("b", "m", "enter", "v", "A")
        assert re.search(rf"recall +{before['recall']:.1%} +{after['recall']:.1%}", driver.screen_text)
