"""The serial oracle: a raced round must come out as some one-at-a-time run of the same requests does."""
