"""A small service with real bugs, and its fixed twin."""
