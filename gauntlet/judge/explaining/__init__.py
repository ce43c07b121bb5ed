"""Puts into words why an assertion broke.

What broke is found in the values as they came. What is shown is taken from their redacted copies, and only then cut.
"""
