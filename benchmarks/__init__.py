"""Headrace's benchmarks: `python -m benchmarks [SUITE...]`."""
