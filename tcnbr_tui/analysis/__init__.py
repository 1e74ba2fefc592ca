"""The computations behind the analysis screens. Each takes an engine and a state, and none of them draws anything.

budget_effect        whether the budget is binding, and the optimal value as a function of the budget
counterfactuals      why a product is or is not listed, by solving again with one change
customer_history     a customer's earlier trips and repeat purchases
example_search       finds customers and trips that demonstrate an effect
list_slots           the display order of a swapped list
model_export         the cart's problem as equations, and as a standalone program
paired_comparison    a resumable comparison of settings on a sample, with paired intervals
sample_evaluation    the current settings over a customer's trips, or over a sample of customers
solver_comparison    every solver, and the user's manual selection, on the same problem
solver_trace         a solver's search on a small problem, step by step
strategy_comparison  re-optimisation, the swap and a baseline on the same events
"""
