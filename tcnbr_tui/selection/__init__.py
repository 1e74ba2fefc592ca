"""Selects the recommended list. Start with `problem`, which has the paper's equations.

settings           the options that selection reads
constraints        one class for each constraint beyond the budget
plugin_constraint  adapts a user's constraint
items              a product in a quantity, and the cart's request for a list
objective          the value of a product and of a pair of products
ranking            a forecast under the settings: the eligible products, their order and their items
problem            the knapsack instance, its integer program and its solution
builder            builds a problem from a ranking and a request
listing            a recommended list, with a structured note on how it was produced
optimise           a full solve, with pins
swap               the paper's swap rule: repairs a list after a cart event, without a solver
exchange           the default swap rule: rescores, repairs and makes one improving move
validation         checks any list, independently of the solvers and the swap
optimality_check   proves the optimal value, for the metrics
exclusion_reasons  why a product, or every product, cannot be listed
solvers/           the `Solver` protocol and its implementations
reductions/        speeds up the exact solvers without changing the optimum; skip it on a first reading
"""
