"""Servers that benchmarks start in another process. Each prints its port, then serves."""
