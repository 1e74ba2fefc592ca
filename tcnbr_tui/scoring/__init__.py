"""Scores every product for one customer, from the history before a given day.

protocol         the `Scorer` interface, and the `Forecast` that it returns
registry         the built-in scorers by name; add a new one here
hyperparameters  the config class of each scorer that has one
factory          creates the scorer that `--scorer` names
baselines        purchase counts, and the recency-weighted `blend`
neighbours       sparse customer-by-product matrices, for `tifu_knn` and `up_cf`
learned/         the default scorer, a small neural network
score_file       precomputed scores from a table
plugin           the adapter that validates a user's scorer class
"""
