"""A small marketplace with planted bugs, and its fixed twin."""
