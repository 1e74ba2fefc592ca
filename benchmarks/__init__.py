"""Benchmarks and long-running checks. `docs/speed.md` has their commands and results.

- `harness`: result rows, validity checks, and the checkout under test.
- `workloads`: seeded trips, constraint sets and the tenfold data set.
- `solving`, `app`, `commands`, `scaling`, `serving`: the parts of `python -m benchmarks`.
- `baseline`, `api_worker`: the parts of `python -m benchmarks --baseline COMMIT`.
- `reliability`, `prices`, `tifu_knn`: separate programs, each run as `python -m benchmarks.NAME`.
"""
