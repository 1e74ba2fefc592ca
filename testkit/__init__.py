"""Support code that the tests and the benchmarks share. It is not installed."""
