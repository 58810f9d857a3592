"""The benchmarks on TPC-H."""
