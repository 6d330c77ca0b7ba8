"""Varve beside its peers. See docs/benchmarks.md and docs/performance.md."""
