"""The benchmarks of docs/benchmarks.md. `integration-tests/bench` runs them."""
