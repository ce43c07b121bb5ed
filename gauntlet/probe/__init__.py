"""Experiments that need both the drone and the judge."""
