"""Exports a cart's problem: as equations in the paper's notation, and as a standalone program that solves it."""

from collections.abc import Callable, Sequence

import numpy as np

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.reporting.formatting import format_points, format_product_label, format_trip_title
from tcnbr_tui.selection.items import unpack_items
from tcnbr_tui.selection.objective import POINT
from tcnbr_tui.selection.optimise import solve_with_pins
from tcnbr_tui.selection.problem import BUDGET_LIMIT, LENGTH_LIMIT, Problem, Solution
from tcnbr_tui.selection.reductions.dominance import remove_dominated_items
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.state import State
from tcnbr_tui.text import format_count

_MAX_DISPLAYED_TERMS = 40
_OBJECTIVE_HEADING = "(1) Σ rᵢ·xᵢ → max, the points"
_INEQUALITY_HEADINGS = {BUDGET_LIMIT: "(2) Σ pᵢ·xᵢ ≤ TC, the money", LENGTH_LIMIT: "Σ xᵢ ≤ K, the slots"}

_PROGRAM_TEMPLATE = '''"""A cart's list as a CP-SAT model, after Lashinin and Ananyeva (2022). It needs only ortools."""

from ortools.sat.python import cp_model

CART = {cart_title!r}
K, TC = {k}, {budget}  # The most products, and the money for them in its smallest unit.
# Each candidate's name, relevance r ({point:,} to a point) and price p. The other {omitted:,} cannot improve the list.
PRODUCTS = [
{product_rows}]

model = cp_model.CpModel()
x = [model.new_bool_var(f"x{{i}}") for i in range(len(PRODUCTS))]
relevance = sum(r * listed for (_, r, _), listed in zip(PRODUCTS, x))  # Equation (1).
model.add(sum(p * listed for (_, _, p), listed in zip(PRODUCTS, x)) <= TC)  # Equation (2).
model.add(sum(x) <= K)
{extension_lines}model.maximize(relevance)

solver = cp_model.CpSolver()
solver.parameters.num_workers = 1
print(solver.status_name(status := solver.solve(model)))
if status == cp_model.OPTIMAL:
    for (name, _, _), listed in zip(PRODUCTS, x):
        if solver.value(listed):
            print(name)
    print(f"{{solver.objective_value / {point}:.4f}} points")
'''


def format_equations(store: Store, problem: Problem) -> list[tuple[str, str]]:
    """Return a heading and a formula for the objective, then for the budget, then for each other inequality."""
    if not len(problem):
        return [("no variables", "No product can be listed, so there is nothing to choose.")]
    variable_names = [f"x{number}" for number in range(1, len(problem) + 1)]
    variable_names += [f"y{number}" for number in range(1, len(problem.bundles) + 1)]

    sections = [(_OBJECTIVE_HEADING, _format_sum(variable_names, problem.get_objective_coefficients(), format_points))]
    for inequality in sorted(problem.iter_inequalities(), key=lambda row: row.name != BUDGET_LIMIT):
        format_number: Callable[[int], str] = store.money.format_number if inequality.name == BUDGET_LIMIT else str
        names = [variable_names[variable] for variable in inequality.variables]
        formula = f"{_format_sum(names, inequality.coefficients, format_number)} ≤ {format_number(inequality.bound)}"
        sections.append((_INEQUALITY_HEADINGS.get(inequality.name, inequality.name), formula))
    return sections


def _format_sum(variable_names: Sequence[str], coefficients: list[int], format_number: Callable[[int], str]) -> str:
    terms = []
    for name, coefficient in zip(variable_names[:_MAX_DISPLAYED_TERMS], coefficients, strict=False):
        sign = "−" if coefficient < 0 else "+"
        term = f"{format_number(abs(coefficient))}·{name}".removeprefix("1·")
        terms.append(f"{sign} {term}")
    omitted_count = len(variable_names) - _MAX_DISPLAYED_TERMS
    if omitted_count > 0:
        terms.append(f"+ {format_count(omitted_count, 'more term')}")
    return " ".join(terms).removeprefix("+ ")


def format_solved_model(store: Store, state: State, solution: Solution) -> list[tuple[str, str]]:
    """Return the equations of the problem that the solver searched, followed by the value of each variable."""
    problem = solution.searched_problem
    selected_indices = set(problem.find_indices(solution.items or ()))
    assignments = []
    for index, item in enumerate(unpack_items(problem.items)[:_MAX_DISPLAYED_TERMS]):
        label = format_product_label(store, state, item.product)
        if item.quantity > 1:
            label += f" ×{item.quantity}"
        assignments.append(f"x{index + 1} = {int(index in selected_indices)}  {label}")

    sections = format_equations(store, problem)
    if assignments:
        heading = "solution, 1 for listed; a y is a bundle" if problem.bundles else "solution, 1 for listed"
        sections.append((heading, "\n".join(assignments)))
    return sections


def generate_program(engine: Engine, state: State) -> str:
    """Return the source of a Python program that solves the cart's problem with OR-Tools alone.

    Text from the data is inserted with `repr`, so that it cannot become code.
    """
    store = engine.store
    full_problem = engine.build_problem(state)
    problem = _select_exported_items(full_problem, state.pinned)
    items = unpack_items(problem.items)

    product_rows = []
    for item in items:
        label = format_product_label(store, state, item.product)
        if item.quantity > 1:
            label += f" x{item.quantity}"
        product_rows.append(f"    ({label!r}, {item.value}, {item.cost}),\n")
    return _PROGRAM_TEMPLATE.format(
        cart_title=f"{store.title}, {format_trip_title(store, state)}",
        k=problem.k,
        budget=sum(item.cost for item in items) if problem.budget is None else problem.budget,
        point=POINT,
        omitted=len(full_problem) - len(problem),
        product_rows="".join(product_rows),
        extension_lines="".join(f"{line}\n" for line in _generate_extension_lines(problem, state.pinned)),
    )


def _select_exported_items(problem: Problem, pinned: Sequence[int]) -> Problem:
    undominated_items = unpack_items(remove_dominated_items(problem).items)
    # With pins, the optimal list can contain dominated items.
    optimal_items = solve_with_pins(problem, pinned, create_solver("cp-sat")).items or ()
    indices = dict.fromkeys(problem.find_indices((*undominated_items, *optimal_items)))
    return problem.select_items(np.array(list(indices), np.int64))


def _generate_extension_lines(problem: Problem, pinned: Sequence[int]) -> list[str]:
    """Return the statements for the bundles, inequalities and pins that the template lacks."""
    lines = []
    bonuses = [bonus for _, _, bonus in problem.bundles]
    if bonuses:
        lines.append(f'x += [model.new_bool_var(f"y{{i}}") for i in range({len(bonuses)})]  # One for each bundle.')
        lines.append(f"relevance += cp_model.LinearExpr.weighted_sum(x[len(PRODUCTS) :], {bonuses})")
    for inequality in problem.iter_inequalities():
        if inequality.name not in (BUDGET_LIMIT, LENGTH_LIMIT):
            weighted_sum = f"sum(w * x[i] for i, w in zip({inequality.variables}, {inequality.coefficients}))"
            lines.append(f"model.add({weighted_sum} <= {inequality.bound})  # {inequality.name}")
    for product in pinned:
        indices = np.flatnonzero(problem.items.product == product).tolist()
        lines.append(f"model.add(sum(x[i] for i in {indices}) == 1)  # A pin.")
    return lines
