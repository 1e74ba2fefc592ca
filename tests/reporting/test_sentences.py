"""The sentences state what an event did, and the true cause of each miss."""

import pytest

from tcnbr_tui import Accept, Add, open_cart, run_script
from tcnbr_tui.reporting.formatting import (
    describe_budget_source,
    format_outcome_details,
    format_trip_title,
    get_score_heading,
)
from tcnbr_tui.reporting.sentences import describe_list_change, explain_add_outcome
from testkit.stores import make_ranked_store, make_store

STORE = make_ranked_store({"a": 30, "b": 20, "c": 10, "d": 15, "e": 20, "f": 10, "g": 5, "h": 33})


def open_ranked_cart(**options):
    return open_cart(STORE, "c", "next", **{"scorer": "personal", "k": 3, **options})


@pytest.mark.parametrize(
    ("budget", "command", "expected_clause"),
    [
        (80, Accept(2), "so the swap listed e (20) for b (20), at the same price."),
        (75, Accept(2), "so the swap listed d (15) for b (20), at a lower price."),
        (65, Add("f"), "so the swap listed g (5) in a free slot; c dropped off."),
    ],
)
def test_describe_list_change_swap_names_both_prices(budget, command, expected_clause):
    state = open_ranked_cart(mode="swap", budget=budget).apply(command)
    assert describe_list_change(STORE, state).endswith(expected_clause)


def test_describe_list_change_reports_changed_quantity():
    store = make_store([(0, "c", "a", 4), (1, "c", "a", 4), (0, "c", "x")], {"a": 10, "x": 25})
    cart = open_cart(store, "c", "next", scorer="personal", budget=45, k=1, quantities=True)
    for script in ("add x", "undo"):
        run_script(cart, script)
        assert describe_list_change(store, cart.state).endswith("so the listed quantity of a changed.")
    run_script(cart, "budget 46")
    assert describe_list_change(store, cart.state).endswith("the list stays as it was.")


@pytest.mark.parametrize(
    ("options", "script", "expected_miss", "expected_details", "expected_clause"),
    [
        ({"budget": 25}, "add a", "priced-out", "over the remaining budget", "more than the remaining budget"),
        ({"budget": 45}, "add a", "priced-out", "lost to a better combination", "lost to a better combination"),
        ({"mode": "swap", "budget": 65}, "add f\nadd c", "priced-out", "over the unused budget", "left unused"),
        ({"mode": "swap", "budget": "none"}, "hide c\nadd d", "not-swapped-in", "not swapped in", "not brought it in"),
        ({"mode": "affordable", "budget": 25}, "add a", "priced-out", "over the remaining budget", "remaining budget"),
        ({"mode": "none"}, "add a", "ruled-out", "no list", "lists nothing"),
        ({"budget": "none", "k": 1}, "pin g\nadd a", "ruled-out", "ruled out", "a pin"),
    ],
)
def test_explain_add_outcome_names_cause(options, script, expected_miss, expected_details, expected_clause):
    cart = open_ranked_cart(**options)
    assert run_script(cart, script)[-1]["miss"] == expected_miss
    event = cart.state.event
    assert format_outcome_details(event.outcome) == f"repeat, {expected_details}"
    assert expected_clause in explain_add_outcome(STORE, cart.state, event.product)


@pytest.mark.parametrize("budget", ["mean", "predicted"])
@pytest.mark.parametrize("opening", [{"guest": True}, {"user": "new", "trip": 1}])
def test_open_without_history_uses_mean_trip_of_store(budget, opening):
    store = make_store([(0, "c", "a"), (1, "c", "b"), (2, "new", "c")], {"a": 10, "b": 30, "c": 20})
    state = open_cart(store, **opening, scorer="popular", budget=budget, k="auto").state
    assert (state.budget, state.k) == (20, 10)
    assert describe_budget_source(state) == "set by the shop's mean trip"
    assert "From other customers' trips" in describe_list_change(store, state)
    assert format_trip_title(store, state).startswith("guest" if "guest" in opening else "customer new")


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [("learned", "next-item probability"), ("blend", "purchase probability"), ("personal", "score")],
)
def test_get_score_heading_names_kind_of_score(scorer, expected):
    cart = open_ranked_cart(scorer=scorer)
    assert get_score_heading(cart.engine.get_ranking(cart.state).forecast) == expected
