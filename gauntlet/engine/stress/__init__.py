"""Stress blocks: in this process, over cores, or over a Dask cluster."""
