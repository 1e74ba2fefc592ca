"""The paper's swap rule: its event table, by example."""

import pytest

from tcnbr_tui import Accept, Add, Delete, Dismiss, Forecast, Set, open_cart
from tcnbr_tui.errors import InternalError
from tcnbr_tui.scoring.baselines import PersonalScorer
from tcnbr_tui.selection.solvers.cp_sat import CpSatSolver
from tcnbr_tui.selection.swap import Swap
from testkit.stores import make_ranked_store

# Sorted by descending score.
PRICES = {"a": 10, "b": 20, "c": 10, "d": 15, "e": 20, "f": 10, "g": 5, "h": 33, "i": 2}
STORE = make_ranked_store(PRICES)


def open_swap_cart(**options):
    return open_cart(
        STORE, "c", "next", **{"scorer": "personal", "mode": "swap", "swap_rule": "paper", "k": 3, **options}
    )


def apply_commands(cart, *commands):
    """Return the concatenated IDs of the resulting list, and its note."""
    for command in commands:
        cart.apply(command)
    report = cart.report()
    return "".join(entry["item"] for entry in report["list"]), report["note"]


@pytest.mark.parametrize(
    ("budget", "command", "expected"),
    [
        (60, Accept(2), ("ace", "same-price substitute")),
        (40, Dismiss(2), ("ace", "same-price substitute")),
        (55, Accept(2), ("acd", "cheaper substitute")),
        (46, Accept(2), ("acg", "cheaper substitute")),
        (41, Accept(2), ("ac", "no substitute fits")),
        (50, Add("f"), ("abc", "still fits")),
        (45, Add("f"), ("ab", "displaced one of the same price")),
        (40, Add("g"), ("ac", "least value for money left")),
        (45, Add("h"), ("a", "least value for money left")),
    ],
)
def test_swap_event_gives_expected_list_and_note(budget, command, expected):
    cart = open_swap_cart(budget=budget)
    assert apply_commands(cart) == ("abc", None)
    assert cart.report()["optimal"]
    assert apply_commands(cart, command) == expected
    assert not cart.report()["optimal"]


def test_swap_delete_with_free_slot_adds_substitute():
    assert apply_commands(open_swap_cart(budget=45), Add("f"), Delete("f")) == ("abc", "same-price substitute")


def test_swap_delete_with_full_list_requires_higher_score():
    cart = open_swap_cart(budget=100)
    assert apply_commands(cart, Add("e"), Delete("e")) == ("abc", "the substitute scores no higher than the list")
    cart = open_swap_cart(budget=100)
    assert apply_commands(cart, Dismiss(3)) == ("abf", "same-price substitute")
    assert apply_commands(cart, Add("h"), Delete("h")) == ("abd", "cheaper substitute")


def test_swap_calls_solver_only_on_budget_change(monkeypatch):
    cart = open_swap_cart(budget=100)
    solve_calls, original_solve = [], CpSatSolver.solve

    def record_solve(*arguments):
        solve_calls.append(arguments)
        return original_solve(*arguments)

    monkeypatch.setattr(PersonalScorer, "score", lambda *_: pytest.fail("The scorer was called."))
    monkeypatch.setattr(Forecast, "given", lambda *_: pytest.fail("The forecast was updated."))
    monkeypatch.setattr(CpSatSolver, "solve", record_solve)
    apply_commands(cart, Accept(1), Add("h"), Dismiss(1), Delete("h"))
    assert solve_calls == []
    apply_commands(cart, Set("budget", 50))
    assert len(solve_calls) == 1


def test_swap_substitute_respects_candidate_limit():
    assert apply_commands(open_swap_cart(budget=100, candidates=3), Dismiss(2)) == ("acd", "cheaper substitute")


def test_swap_infeasible_list_raises_internal_error(monkeypatch):
    cart = open_swap_cart(budget=45)
    monkeypatch.setattr(Swap, "_restore_feasibility", lambda *_: None)
    expected_message = "The swap returned an infeasible list: total cost 40 exceeds the remaining budget 12"
    with pytest.raises(InternalError, match=expected_message):
        cart.apply(Add("h"))
