"""Offline evaluation of recommendation lists against held-out trips.

- `metrics`: the metric registry, and every metric.
- `protocols`: which customers, products and trips are evaluated, and the train/test split for external models.
- `runner`: expands options into variants, and evaluates them on the same trips.
- `measurement`: computes the metrics of one trip.
- `parallel`, `worker_payload`, `cluster`: map a function over trips, in local processes or on a Dask cluster.
- `summary`: means, confidence intervals and paired differences.
- `simulation`: the defaults and the assumptions of the simulated A/B test.
- `tables`, `publication`, `figures`: an evaluation as CSV rows, as a Markdown or LaTeX table, and as charts.
- `recommendations`: opening lists as table rows, for `recommend`.
"""
